package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// tuneForLoopback picks the plainest congestion control, which any user may. Loopback has no
// congestion, and an algorithm that paces its packets, as BBR does, only slows it down.
func tuneForLoopback(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
}

func tuneForNetwork(int, time.Duration) {}

func segmentsReceived(fd int) uint32 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return info.Segs_in
}
