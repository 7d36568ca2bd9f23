package jobenv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/fdlimit"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// A packet on a node link is a doorbell, which is one byte, or a segmentPacket.
var doorbell = []byte{0}

// A packet has room for a key and for the text of a failure.
const (
	maxFailure = 512
	maxPacket  = maxKey + maxFailure + 256
)

// A segmentPacket announces a segment, or says why there is none. A memfd's descriptor comes with it.
type segmentPacket struct {
	Owner     int
	Key       string
	Size      int
	Failure   string
	SystemV   bool
	ID        int
	Namespace string
}

func (p *segmentPacket) fields(w *wire) {
	w.number(&p.Owner)
	w.text(&p.Key)
	w.number(&p.Size)
	w.text(&p.Failure)
	w.flag(&p.SystemV)
	w.number(&p.ID)
	w.text(&p.Namespace)
}

func (n *nodeLinks) ring(rank int) {
	// A full socket holds doorbells that the peer has yet to read, which serve as well.
	if err := n.sendDoorbell(rank); err != nil && !errors.Is(err, unix.EAGAIN) {
		n.fail(rank, err)
	}
}

// share makes a segment and sends it, or the failure to make it. With no ranks, n may be nil.
func (n *nodeLinks) share(ranks []int, key string, size int) segmentResult {
	mapping, handle, err := shm.Create(size)
	defer handle.Close()
	p := newSegmentResult(mapping, err)
	announcement := segmentPacket{Key: key, Size: size, SystemV: handle.FD < 0, ID: handle.ID, Namespace: handle.Namespace}
	var rights []byte
	if err != nil {
		announcement.Failure = fmt.Sprintf("%.*s", maxFailure, err)
	} else if handle.FD >= 0 {
		rights = unix.UnixRights(handle.FD)
	}
	for _, rank := range ranks {
		announcement.Owner = n.env.rank
		if err := n.sendOnce(rank, encode(&announcement), rights); err != nil {
			p.discard()
			n.env.engine.Lock()
			defer n.env.engine.Unlock()
			n.env.Fail(rank, err) // Otherwise the ranks that got no packet would wait for ever.
			return segmentResult{err: cmp.Or(n.env.engine.Err(), err)}
		}
	}
	return p
}

func newSegmentResult(mapping *shm.Mapping, err error) segmentResult {
	if err != nil {
		return segmentResult{err: err}
	}
	return segmentResult{segment: mapping}
}

// takePackets takes those that have come, and reports whether the link has ended. A peer's death is
// for the launcher to report.
func (n *nodeLinks) takePackets(fd uintptr) (ended bool) {
	var packet [maxPacket]byte
	var control [64]byte
	for {
		var controlSize int
		size, err := readPacket(func() (size int, err error) {
			size, controlSize, _, _, err = unix.Recvmsg(int(fd), packet[:], control[:unix.CmsgSpace(4)], unix.MSG_CMSG_CLOEXEC)
			return size, err
		})
		switch {
		case errors.Is(err, unix.EAGAIN):
			return false
		case err != nil: // Somebody may wait for what is lost.
			n.fail(n.env.rank, fmt.Errorf("cannot read from a rank of this node: %w", err))
			return true
		case size == 0:
			return true
		case size == len(doorbell):
			n.env.engine.Wake()
		default:
			n.takeSegment(slices.Clone(packet[:size]), descriptorsIn(slices.Clone(control[:controlSize])))
		}
	}
}

// readPacket returns a size of 0 only after the last packet.
//
// Linux looks at the queue first and at the hang-up second, so a sender can slip both a packet and its
// hang-up in between. Once the hang-up has been seen nothing more can come, so a second read is exact.
func readPacket(read func() (int, error)) (size int, err error) {
	for reads := 0; reads < 2 && size == 0 && err == nil; reads++ {
		err = retryInterrupted(func() (err error) {
			size, err = read()
			return err
		})
	}
	return size, err
}

func (n *nodeLinks) takeSegment(packet []byte, fds []int) {
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	var announcement segmentPacket
	if err := decode(packet, &announcement); err != nil {
		n.fail(n.env.rank, fmt.Errorf("cannot read the announcement of shared memory: %w", err))
		return
	}
	var p segmentResult
	switch {
	case announcement.Failure != "":
		p.err = errors.New(announcement.Failure)
	case announcement.SystemV:
		p = newSegmentResult(shm.Map(shm.Handle{FD: -1, ID: announcement.ID, Namespace: announcement.Namespace}, announcement.Size))
	case len(fds) != 1:
		p.err = fdlimit.Advise(fmt.Errorf("cannot take the memory's descriptor: %w", unix.EMFILE))
	default:
		p = newSegmentResult(shm.Map(shm.Handle{FD: fds[0]}, announcement.Size))
	}
	n.env.deliver(segmentID{announcement.Owner, announcement.Key}, p)
}

func descriptorsIn(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, m := range messages {
		rights, _ := unix.ParseUnixRights(&m)
		fds = append(fds, rights...)
	}
	return fds
}
