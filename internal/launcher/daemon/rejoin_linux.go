package daemon

import (
	"crypto/rand"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/proc"
)

// A wrapper such as Python's subprocess closes the sockets that a rank inherits. Its program then calls
// the daemon, which gives it new ones. The kernel says who calls, and only a descendant of a rank
// that has yet to join is answered.

// listen returns the address to call, or "" if a sandbox allows none.
func (d *daemon) listen() string {
	address := &net.UnixAddr{Net: "unix", Name: "@starling-" + rand.Text()}
	var err error
	if d.listener, err = net.ListenUnix(address.Net, address); err != nil {
		return ""
	}
	return address.Name
}

// acceptRejoins serves until the listener is closed. The ranks have all been started.
func (d *daemon) acceptRejoins() {
	for {
		conn, err := d.listener.AcceptUnix()
		if err != nil {
			d.listener.Close() // A caller then fails, and does not wait.
			return
		}
		if r := d.rankOf(conn); r != nil {
			r.reconnect(conn)
		}
		conn.Close()
	}
}

func (d *daemon) rankOf(conn *net.UnixConn) *rank {
	var peer *unix.Ucred
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil || int(peer.Uid) != os.Geteuid() {
		return nil
	}
	for pid := int(peer.Pid); pid > 1; pid = proc.Parent(pid) {
		for _, r := range d.ranks {
			if r.pid == pid && !closed(r.exited) {
				return r
			}
		}
	}
	return nil
}

func (r *rank) reconnect(caller *net.UnixConn) {
	if r.claimed.Swap(true) {
		return
	}
	var ends descriptorPairs
	defer closeAll(&ends.theirs)
	c, pmi, control := newConnection(&ends)
	if ends.err != nil {
		closeAll(&ends.ours)
		return
	}
	r.serve(c)
	r.connection.Swap(c).drain()
	if failure := r.failure.Load(); failure != nil {
		r.send(*failure)
	}
	_, _, _ = caller.WriteMsgUnix([]byte{0}, unix.UnixRights(int(pmi), int(control)), nil) // It fails if it has ended.
}
