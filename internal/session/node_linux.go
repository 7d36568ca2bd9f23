package session

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/shm"
)

// nodeLinks are the sockets between the processes of a node, which carry doorbells and segments.
// Each rank listens on an abstract socket, and connects to a peer when it first has something to
// say. Both ends check that the other belongs to the same user.
type nodeLinks struct {
	env      *Env
	listener *net.UnixListener
	serving  sync.WaitGroup

	mu       sync.Mutex
	outgoing map[int]link // raw descriptors, which the netpoller does not wake for
	incoming map[*net.UnixConn]struct{}
	closed   bool
}

type link struct{ fd, pid int }

// canShareMemory reports whether the kernel allows this process what nodeLinks need. A sandbox
// may not, and each rank is then a node of its own.
func canShareMemory() bool {
	fd, err := shm.Create(0)
	if err != nil {
		return false
	}
	unix.Close(fd)
	if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0); err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Bind(fd, &unix.SockaddrUnix{Name: "@starling/" + rand.Text()}) == nil
}

// socketName cannot be guessed without the secret, so nobody can take it first.
func (e *Env) socketName(rank int) string {
	mac := hmac.New(sha256.New, e.roster.Secret[:])
	fmt.Fprintf(mac, "node socket of rank %d", rank)
	return fmt.Sprintf("@starling/%x", mac.Sum(nil)[:16])
}

func listenOnNode(e *Env) (*nodeLinks, error) {
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: e.socketName(e.rank)})
	if err != nil {
		return nil, err
	}
	// Yama lets a process read the memory only of its descendants, unless that names an ancestor of
	// both. Without Yama the call fails, and is not needed.
	if ancestor := e.seat.Conn.Ancestor(); ancestor > 0 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(ancestor), 0, 0, 0)
	}
	n := &nodeLinks{env: e, listener: listener, outgoing: map[int]link{}, incoming: map[*net.UnixConn]struct{}{}}
	n.serving.Go(n.accept)
	return n, nil
}

func (n *nodeLinks) accept() {
	for {
		conn, err := n.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			n.fail(n.env.rank, fmt.Errorf("cannot accept a rank of this node: %w", err))
			return
		}
		if !fromThisUser(conn) || !n.adopt(conn) {
			conn.Close()
		}
	}
}

func fromThisUser(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	refused := raw.Control(func(fd uintptr) { _, err = peerProcess(int(fd)) })
	return refused == nil && err == nil
}

func peerProcess(fd int) (pid int, err error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, os.NewSyscallError("getsockopt", err)
	}
	if int(peer.Uid) != os.Geteuid() {
		return 0, fmt.Errorf("its socket belongs to user %d", peer.Uid)
	}
	return int(peer.Pid), nil
}

func (n *nodeLinks) adopt(conn *net.UnixConn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return false
	}
	n.incoming[conn] = struct{}{}
	n.serving.Go(func() {
		n.serve(conn)
		conn.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.incoming, conn)
	})
	return true
}

// linkTo connects on first use. The kernel completes the connection without the peer's help.
func (n *nodeLinks) linkTo(rank int) (link, error) {
	if n.closed {
		return link{}, net.ErrClosed
	}
	if l, ok := n.outgoing[rank]; ok {
		return l, nil
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return link{}, os.NewSyscallError("socket", err)
	}
	l := link{fd: fd}
	err = retryInterrupted(func() error { return unix.Connect(fd, &unix.SockaddrUnix{Name: n.env.socketName(rank)}) })
	if err == nil {
		l.pid, err = peerProcess(fd)
	}
	if err != nil {
		unix.Close(fd)
		return link{}, fmt.Errorf("cannot reach rank %d on this node: %w", rank, err)
	}
	n.outgoing[rank] = l
	return l, nil
}

func (n *nodeLinks) send(rank int, packet, rights []byte, flags int) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, err := n.linkTo(rank)
	if err != nil {
		return err
	}
	return retryInterrupted(func() error { return unix.Sendmsg(l.fd, packet, rights, nil, flags|unix.MSG_NOSIGNAL) })
}

func (n *nodeLinks) process(rank int) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, err := n.linkTo(rank)
	return l.pid, err
}

// fail is Env.Fail for callers that may or may not hold the engine's lock.
func (n *nodeLinks) fail(peer int, cause error) {
	go func() {
		n.env.Lock()
		defer n.env.Unlock()
		n.env.Fail(peer, cause)
	}()
}

func (n *nodeLinks) close() {
	if n == nil {
		return
	}
	n.listener.Close()
	n.mu.Lock()
	n.closed = true
	for _, l := range n.outgoing {
		unix.Close(l.fd)
	}
	clear(n.outgoing)
	for conn := range n.incoming {
		conn.Close()
	}
	n.mu.Unlock()
	n.serving.Wait()
}

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
