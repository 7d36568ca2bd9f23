package daemon

import (
	"crypto/rand"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A wrapper such as Python's subprocess closes the sockets that a rank inherits. Its program then calls
// the node, which gives it new ones. The kernel says who calls, and only a descendant of a rank
// that has yet to join is answered.

// listen returns the address to call, or "" if a sandbox allows none.
func (n *node) listen() string {
	address := &net.UnixAddr{Net: "unix", Name: "@starling-" + rand.Text()}
	var err error
	if n.listener, err = net.ListenUnix(address.Net, address); err != nil {
		return ""
	}
	return address.Name
}

// admit serves until the listener is closed. The ranks have all been started.
func (n *node) admit() {
	for {
		conn, err := n.listener.AcceptUnix()
		if err != nil {
			n.listener.Close() // so that a caller fails, and does not wait
			return
		}
		if r := n.rankOf(conn); r != nil {
			r.reconnect(conn)
		}
		conn.Close()
	}
}

func (n *node) rankOf(conn *net.UnixConn) *rank {
	var peer *unix.Ucred
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil || int(peer.Uid) != os.Geteuid() {
		return nil
	}
	for pid := int(peer.Pid); pid > 1; pid = parent(pid) {
		for _, r := range n.ranks {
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
	var ends plumbing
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
	_, _, _ = caller.WriteMsgUnix([]byte{0}, unix.UnixRights(int(pmi), int(control)), nil) // fails if it has ended
}
