package tcp

import (
	"cmp"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/sys/fdlimit"
)

// sizeBuffers runs before a socket listens or connects, which is when TCP fixes its window scale.
func (m *Mesh) sizeBuffers(_, _ string, socket syscall.RawConn) error {
	var failure error
	set := func(fd uintptr, option, size int) {
		if size > 0 && failure == nil {
			failure = os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option, size))
		}
	}
	err := socket.Control(func(fd uintptr) {
		set(fd, unix.SO_SNDBUF, m.config.SendBuffer)
		set(fd, unix.SO_RCVBUF, m.config.ReceiveBuffer)
	})
	return cmp.Or(err, failure)
}

// tune sets the options that a connection works without, if less well, so it ignores failures.
// Package net has turned Nagle's algorithm off already.
func (m *Mesh) tune(conn *net.TCPConn) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return
	}
	if tcpconn.IP(conn.LocalAddr()).IsLoopback() {
		_ = socket.Control(func(fd uintptr) { tuneForLoopback(int(fd)) })
		return
	}
	_ = conn.SetKeepAliveConfig(keepAlive(m.config.Timeout))
	_ = socket.Control(func(fd uintptr) { tuneForNetwork(int(fd), m.config.Timeout) })
}

// detach closes conn, and returns a descriptor for its socket that the netpoller knows nothing of.
// Like the original it does not block.
func detach(conn *net.TCPConn) (fd int, err error) {
	defer conn.Close()
	socket, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	var failure error
	err = socket.Control(func(original uintptr) { fd, failure = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, fdlimit.Advise(cmp.Or(err, failure))
}
