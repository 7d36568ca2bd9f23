package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

func tuneForLoopback(int) {}

// tuneForNetwork limits the time spent on retransmission, which stands in for counting segments.
func tuneForNetwork(fd int, timeout time.Duration) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(timeout.Seconds()))
}

func segmentsReceived(int) uint32 { return 0 }
