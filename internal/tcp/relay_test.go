package tcp

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
)

// A relay stands between rank 0, which dials, and rank 1. It keeps what rank 0 sends.
type relay struct {
	mu     sync.Mutex
	seen   []byte
	held   bool     // What rank 0 sends is not passed on.
	onward net.Conn // It leads to rank 1.
}

// redirect changes the modex entry of a rank.
func redirect(t *testing.T, r *testRank, change func(*tcpconn.Contact)) {
	data, err := r.Get(r.rank, "")
	require.NoError(t, err)
	c, err := tcpconn.DecodeContact(data)
	require.NoError(t, err)
	change(&c)
	r.modex.Store(r.rank, c.Encode())
}

// relayedPair returns two ranks that have connected through a relay.
func relayedPair(t *testing.T, config Config) (*relay, []*testRank) {
	ranks, y := startJob(t, 2, config), new(relay)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	redirect(t, ranks[1], func(c *tcpconn.Contact) { c.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port() })
	ranks[0].send(1, []byte("hello"))
	back, err := listener.Accept()
	require.NoError(t, err)
	context.AfterFunc(t.Context(), func() { back.Close() })
	y.onward = visit(t, ranks[1])
	go func() { _, _ = io.Copy(y, back) }()
	go func() { _, _ = io.Copy(back, y.onward) }()
	require.Equal(t, "from 0: hello", next(t, ranks[1].events))
	return y, ranks
}

func (y *relay) Write(data []byte) (int, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.seen = append(y.seen, data...)
	if y.held {
		return len(data), nil
	}
	return y.onward.Write(data)
}

func (y *relay) traffic() []byte {
	y.mu.Lock()
	defer y.mu.Unlock()
	return slices.Clone(y.seen)
}

// hold keeps back the TLS record that send causes, and all that follows until release.
func (y *relay) hold(t *testing.T, send func()) (record []byte) {
	y.mu.Lock()
	y.seen, y.held = nil, true
	y.mu.Unlock()
	send()
	require.Eventually(t, func() bool {
		record = y.traffic()
		return len(record) > tlsHeaderSize && len(record) == tlsHeaderSize+tlsLength(record)
	}, patience, time.Millisecond)
	return record
}

// release sends data in place of the first n bytes that were held, and then the others.
func (y *relay) release(t *testing.T, data []byte, n int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.held = false
	_, err := y.onward.Write(slices.Concat(data, y.seen[n:]))
	require.NoError(t, err)
}
