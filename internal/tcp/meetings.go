package tcp

import (
	"context"
	"sync"

	"golang.org/x/sys/unix"
)

// meetings is what the goroutines that dial and accept know of each peer. Two ranks may dial each
// other at once, and each may try several addresses, but they keep one connection.
type meetings struct {
	mu    sync.Mutex
	peers map[int]*meeting
	// sockets are the connections that were kept. They stay open until the Mesh closes, so that
	// neither the engine nor its watcher ever holds a number that has been given out again.
	sockets []int
}

type meeting struct {
	claimed     bool
	concluded   bool
	stopDialing context.CancelFunc
}

func (ms *meetings) with(peer int) *meeting {
	if ms.peers == nil {
		ms.peers = map[int]*meeting{}
	}
	if ms.peers[peer] == nil {
		ms.peers[peer] = &meeting{}
	}
	return ms.peers[peer]
}

// claim reports whether the caller's connection is the first to the peer.
func (ms *meetings) claim(peer int) bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.with(peer)
	first := !m.claimed
	m.claimed = true
	return first
}

// onConclusion arranges for stop to be called once there is a connection to the peer.
func (ms *meetings) onConclusion(peer int, stop context.CancelFunc) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.with(peer)
	m.stopDialing = stop
	if m.concluded {
		stop()
	}
}

func (ms *meetings) conclude(peer, socket int) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.sockets = append(ms.sockets, socket)
	m := ms.with(peer)
	m.concluded = true
	if m.stopDialing != nil {
		m.stopDialing()
	}
}

func (ms *meetings) closeAll() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, socket := range ms.sockets {
		unix.Close(socket)
	}
	ms.sockets = nil
}
