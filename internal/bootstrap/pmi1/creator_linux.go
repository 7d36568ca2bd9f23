package pmi1

import "syscall"

// creator returns the process that made a socket pair, however many wrappers lie between.
func creator(fd int) int {
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}
