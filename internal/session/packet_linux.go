package session

import (
	"cmp"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/shm"
)

// A packet on a node link is a doorbell, which is one byte, or a post.
var doorbell = []byte{0}

const maxPacket = 1024

// A post announces a segment, whose descriptor comes with it, or says why there is none.
type post struct {
	Owner   int
	Key     string
	Size    int
	Failure string
}

func (p *post) fields(w *wire) {
	w.number(&p.Owner)
	w.text(&p.Key)
	w.number(&p.Size)
	w.text(&p.Failure)
}

func (n *nodeLinks) ring(rank int) {
	// A full socket holds doorbells that the peer has yet to read, which serve as well.
	if err := n.ringBell(rank); err != nil && !errors.Is(err, unix.EAGAIN) {
		n.fail(rank, err)
	}
}

// share makes a segment and posts it, or the failure to make it. With no ranks, n may be nil.
func (n *nodeLinks) share(ranks []int, key string, size int) parcel {
	var p parcel
	var rights []byte
	fd, err := shm.Create(size)
	if err == nil {
		defer unix.Close(fd)
		p = mapParcel(fd, size)
		rights = unix.UnixRights(fd)
	} else {
		p.err = err
	}
	for _, rank := range ranks {
		announcement := post{Owner: n.env.rank, Key: key, Size: size}
		if p.err != nil {
			announcement.Failure, rights = p.err.Error(), nil
		}
		if err := n.post(rank, encode(&announcement), rights); err != nil {
			p.discard()
			n.env.Lock()
			defer n.env.Unlock()
			n.env.Fail(rank, err) // or the ranks that have no post would wait for ever
			return parcel{err: cmp.Or(n.env.Err(), err)}
		}
	}
	return p
}

func mapParcel(fd, size int) parcel {
	mapping, err := shm.Map(fd, size)
	if err != nil {
		return parcel{err: err}
	}
	return parcel{segment: mapping}
}

// takePackets takes those that have come, and reports whether the link has ended. A peer's death is
// for the launcher to report.
func (n *nodeLinks) takePackets(fd uintptr) (ended bool) {
	var packet [maxPacket]byte
	var control [64]byte
	for {
		size, controlSize, _, _, err := unix.Recvmsg(int(fd), packet[:], control[:unix.CmsgSpace(4)], unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || size == 0:
			return !errors.Is(err, unix.EAGAIN)
		case size == len(doorbell):
			n.env.Wake()
		default:
			n.takePost(slices.Clone(packet[:size]), descriptorsIn(slices.Clone(control[:controlSize])))
		}
	}
}

func (n *nodeLinks) takePost(packet []byte, fds []int) {
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	var announcement post
	if decode(packet, &announcement) != nil {
		return
	}
	var p parcel
	switch {
	case announcement.Failure != "":
		p.err = errors.New(announcement.Failure)
	case len(fds) != 1:
		p.err = errors.New("too many open files to take the memory's descriptor: raise ulimit -Hn")
	default:
		p = mapParcel(fds[0], announcement.Size)
	}
	n.env.mailbox.deliver(label{announcement.Owner, announcement.Key}, p)
}

func descriptorsIn(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, m := range messages {
		rights, _ := unix.ParseUnixRights(&m)
		fds = append(fds, rights...)
	}
	return fds
}
