package tcp

import (
	"fmt"
	"net"
	"time"
)

// A rank that dies has its sockets closed by its kernel. A host that dies or is cut off says nothing,
// and has to be told from a rank that is only stopped. So it is the peer's kernel that we listen to.
//
// Keep-alive probes make it send something several times a Timeout: answers to ours while we have
// nothing to send, and its own while we wait for its window to open. The link is dead when no segment
// at all has come for a Timeout. Keep-alive alone would not do, as it rests while data is unacknowledged;
// nor would TCP_USER_TIMEOUT, which also ends a connection whose live receiver has stopped reading.
const checksPerTimeout = 10

func keepAlive(timeout time.Duration) net.KeepAliveConfig {
	interval := max((timeout / 5).Truncate(time.Second), time.Second)
	return net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: int(timeout / interval)}
}

func (m *Mesh) scheduleChecks() {
	checked := make(chan struct{}, 1)
	for {
		select {
		case <-time.After(m.config.Timeout / checksPerTimeout):
		case <-m.ctx.Done():
			return
		}
		m.source.post(func() {
			m.source.checkLiveness(m.config.Timeout)
			checked <- struct{}{}
		})
		select { // Checks that piled up would count one silence many times.
		case <-checked:
		case <-m.ctx.Done():
		}
	}
}

func (s *source) checkLiveness(timeout time.Duration) {
	for _, l := range s.sockets {
		if !s.env.SharesLoopback(l.peer) && l.liveness.stopped(segmentsReceived(l.fd)) {
			l.fail(fmt.Errorf("nothing has come for %v, so its host or the network is down", timeout))
			continue
		}
		l.askForPadding()
	}
}

// A liveness follows the count of segments that a socket has received.
type liveness struct {
	segments     uint32
	silentChecks int
}

// stopped takes the present count, which is 0 where the system keeps none.
func (p *liveness) stopped(segments uint32) bool {
	if segments != p.segments || segments == 0 {
		*p = liveness{segments: segments}
		return false
	}
	p.silentChecks++
	return p.silentChecks >= checksPerTimeout
}
