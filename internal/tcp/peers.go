package tcp

import (
	"context"
	"sync"

	"golang.org/x/sys/unix"
)

// A peerTable is what the goroutines that dial and accept know of each peer. Two ranks may dial each
// other at once, and each may try several addresses, but they keep one connection.
type peerTable struct {
	mu    sync.Mutex
	peers map[int]*peerState
	// sockets are the connections that were kept. They stay open until the Mesh closes, so that
	// neither the engine nor its watcher ever holds a number that has been given out again.
	sockets []int
}

type peerState struct {
	claimed     bool
	connected   bool
	stopDialing context.CancelFunc
}

func (t *peerTable) state(peer int) *peerState {
	if t.peers == nil {
		t.peers = map[int]*peerState{}
	}
	if t.peers[peer] == nil {
		t.peers[peer] = &peerState{}
	}
	return t.peers[peer]
}

// claim reports whether the caller's connection is the first to the peer.
func (t *peerTable) claim(peer int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.state(peer)
	first := !m.claimed
	m.claimed = true
	return first
}

// onConnected arranges for stop to be called once there is a connection to the peer.
func (t *peerTable) onConnected(peer int, stop context.CancelFunc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.state(peer)
	m.stopDialing = stop
	if m.connected {
		stop()
	}
}

func (t *peerTable) setConnected(peer, socket int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sockets = append(t.sockets, socket)
	m := t.state(peer)
	m.connected = true
	if m.stopDialing != nil {
		m.stopDialing()
	}
}

func (t *peerTable) closeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, socket := range t.sockets {
		unix.Close(socket)
	}
	t.sockets = nil
}
