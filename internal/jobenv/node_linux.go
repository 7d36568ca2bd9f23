package jobenv

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/fdlimit"
)

// nodeLinks are the sockets between the processes of a node, which carry doorbells and segments.
// Each rank listens on an abstract socket, and connects to a peer when it first has something to
// say. Both ends check that the other belongs to the same user.
type nodeLinks struct {
	env     *Env
	serving sync.WaitGroup
	ctx     context.Context // It ends with close.
	cancel  context.CancelFunc

	mu       sync.Mutex
	outgoing map[int]link // These are raw descriptors, which the netpoller does not wake for.
}

type link struct{ fd, pid int }

// canShareMemory reports whether the kernel allows this process what nodeLinks need. A sandbox
// may not, and each rank is then a node of its own.
func canShareMemory() bool {
	fd, err := unix.MemfdCreate("starling", unix.MFD_CLOEXEC)
	if err != nil {
		return false
	}
	unix.Close(fd)
	if fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0); err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Bind(fd, &unix.SockaddrUnix{}) == nil // The kernel picks an abstract name.
}

// socketName cannot be guessed without the secret, so nobody can take it first.
func (e *Env) socketName(rank int) *unix.SockaddrUnix {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(append([]byte("node socket"), e.jobMap.Secret[:]...), uint64(rank)))
	return &unix.SockaddrUnix{Name: "@starling/" + hex.EncodeToString(sum[:16])}
}

func listenOnNode(e *Env) (*nodeLinks, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	const backlog = 1 << 16 // The kernel lowers it to its own limit.
	if err = os.NewSyscallError("bind", unix.Bind(fd, e.socketName(e.rank))); err == nil {
		err = os.NewSyscallError("listen", unix.Listen(fd, backlog))
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	// Yama lets a process read the memory only of its descendants, unless that names an ancestor of
	// both. Without Yama the call fails, and is not needed.
	if launcherPID := e.member.Conn.LauncherPID(); launcherPID > 0 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(launcherPID), 0, 0, 0)
	}
	n := &nodeLinks{env: e, outgoing: map[int]link{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.serve(os.NewFile(uintptr(fd), "listener"), n.accept)
	return n, nil
}

// serve has a goroutine call read now and whenever something comes. It closes the file once read is done, or
// the links are closed.
func (n *nodeLinks) serve(file *os.File, read func(fd uintptr) (done bool)) {
	n.serving.Go(func() {
		defer file.Close()
		defer context.AfterFunc(n.ctx, func() { file.Close() })()
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Read(read) // It fails only when the file is closed.
		}
	})
}

// accept is never done, even after a failure: a peer that was refused would take this rank for lost.
func (n *nodeLinks) accept(listener uintptr) (done bool) {
	for {
		fd, _, err := unix.Accept4(int(listener), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return false
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.ECONNABORTED):
		case err != nil:
			n.fail(n.env.rank, fmt.Errorf("cannot accept a rank of this node: %w", fdlimit.Advise(err)))
			return false
		default:
			if _, err := peerProcess(fd); err != nil || n.takePackets(uintptr(fd)) {
				unix.Close(fd)
			} else {
				n.serve(os.NewFile(uintptr(fd), "link"), n.takePackets)
			}
		}
	}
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

// connect needs no help from the peer: the kernel completes the connection.
func (n *nodeLinks) connect(rank int) (link, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return link{}, fmt.Errorf("cannot reach rank %d on this node: %w", rank, fdlimit.Advise(err))
	}
	l := link{fd: fd}
	err = retryInterrupted(func() error { return unix.Connect(fd, n.env.socketName(rank)) })
	if err == nil {
		l.pid, err = peerProcess(fd)
	}
	if err != nil {
		unix.Close(fd)
		return link{}, fmt.Errorf("cannot reach rank %d on this node: %w", rank, err)
	}
	return l, nil
}

// linkTo connects on first use. It needs n.mu.
func (n *nodeLinks) linkTo(rank int) (l link, err error) {
	if n.ctx.Err() != nil {
		return link{}, os.ErrClosed
	}
	l, known := n.outgoing[rank]
	if !known {
		if l, err = n.connect(rank); err == nil {
			n.outgoing[rank] = l
		}
	}
	return l, err
}

func (l link) send(packet, rights []byte, flags int) error {
	return fdlimit.Advise(retryInterrupted(func() error { return unix.Sendmsg(l.fd, packet, rights, nil, flags|unix.MSG_NOSIGNAL) }))
}

func (n *nodeLinks) sendDoorbell(rank int) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, err := n.linkTo(rank)
	if err != nil {
		return err
	}
	return l.send(doorbell, nil, unix.MSG_DONTWAIT)
}

// sendOnce uses a link of its own, so that sharing memory with a peer leaves no descriptor open.
func (n *nodeLinks) sendOnce(rank int, packet, rights []byte) error {
	l, err := n.connect(rank)
	if err != nil {
		return err
	}
	defer unix.Close(l.fd)
	return l.send(packet, rights, 0)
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
		n.env.engine.Lock()
		defer n.env.engine.Unlock()
		n.env.Fail(peer, cause)
	}()
}

func (n *nodeLinks) close() {
	if n == nil {
		return
	}
	n.cancel()
	n.serving.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.outgoing {
		unix.Close(l.fd)
	}
	clear(n.outgoing)
}

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
