// Package tcpconn makes authenticated connections between ranks, for the TCP mesh and for the lifelines.
//
// A rank chooses its addresses (Host), listens, and publishes its Contact through the launcher. An Endpoint
// then dials and accepts. Both ends prove who they are, by a secret or by a pinned Key, and keep one
// connection, however many addresses were tried and whoever dialled.
package tcpconn

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/sys/container"
)

// Peers numbers the processes that may connect. A job.Env is one.
type Peers interface {
	Rank() int
	// Processes is one more than the highest number, and may grow.
	Processes() int
	// NumberAt is the number by which a peer knows this rank.
	NumberAt(peer int) int
	// Precedes is true on exactly one of a pair.
	Precedes(peer int) bool
}

// World returns the Peers of a job that does not grow.
func World(rank, size int) Peers { return world{rank, size} }

type world struct{ rank, size int }

func (w world) Rank() int              { return w.rank }
func (w world) Processes() int         { return w.size }
func (w world) NumberAt(int) int       { return w.rank }
func (w world) Precedes(peer int) bool { return w.rank < peer }

// An Endpoint is one rank's end of its connections. Its functions are called from any goroutine.
type Endpoint struct {
	Peers Peers
	Host  Host // If it is zero, only this host can connect.
	// Timeout is how long another host may be silent before it is given up.
	Timeout time.Duration
	// HeadStart is the most time that an address gets before the next is tried too.
	HeadStart time.Duration

	// Without a Key, the ends prove that they know Secret, and have the same Purpose.
	Secret  [32]byte
	Purpose string
	// With one, they speak TLS. PeerKey then returns the key that a dialer has published.
	Key     *Key
	PeerKey func(ctx context.Context, peer int) ([]byte, error)

	// Established takes over the one connection to each peer.
	Established func(Conn)

	// The rest may be nil.
	Control  func(network, address string, c syscall.RawConn) error // It is that of net.Dialer and net.ListenConfig.
	Tune     func(*net.TCPConn)                                     // It sets the options of a connected socket.
	UnderTLS func(net.Conn) net.Conn                                // It puts a layer between TLS and the socket.
	Dropped  func(from net.Addr, why error)                         // It is told of each dialer that was not admitted.

	pairs          container.SyncMap[int, *pair] // Its keys are peers.
	lateHandshakes atomic.Int64                  // The listener has given up this many TLS handshakes.
}

// A Conn is a socket whose other end has proved itself.
type Conn struct {
	Socket net.Conn
	Peer   int
	TLS    *tls.Conn // It is nil if the Endpoint has no Key.
}

// Stream returns what to read and write.
func (c Conn) Stream() net.Conn {
	if c.TLS != nil {
		return c.TLS
	}
	return c.Socket
}

// A pair is what the goroutines that dial and accept know of one peer.
type pair struct {
	claimed       atomic.Bool     // One of them has the connection to keep.
	connected     context.Context // It ends once that is established.
	markConnected context.CancelFunc
}

func (e *Endpoint) pair(peer int) *pair {
	p := new(pair)
	p.connected, p.markConnected = context.WithCancel(context.Background())
	stored, _ := e.pairs.LoadOrStore(peer, p)
	return stored
}

// keepOrClose runs a handshake, until ctx ends. It hands the socket over if the pair keeps it.
func (e *Endpoint) keepOrClose(ctx context.Context, socket net.Conn, handshake func() (Conn, error)) error {
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	c, err := handshake()
	kept := false
	if err == nil {
		kept, err = e.breakTie(c)
	}
	if open := stop(); !open || !kept {
		socket.Close()
		return err
	}
	e.Established(c)
	e.pair(c.Peer).markConnected()
	return nil
}

func (e *Endpoint) tune(socket net.Conn) {
	if conn, ok := socket.(*net.TCPConn); ok && e.Tune != nil {
		e.Tune(conn)
	}
}
