// Package tcp joins the ranks of a job by authenticated TCP connections that carry frames. It is
// the wire under btl/tcp, and keeps the contract of package btl. Between hosts the frames travel in TLS.
//
// Goroutines listen, dial and shake hands, using package net. A finished connection is then taken
// out of Go's netpoller, which would wake a thread for every packet, and handed to the engine. From
// there on it is touched only under the engine's lock, by system calls that never block.
package tcp

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tlspin"
	"github.com/starling-mpi/starling/job"
)

// DefaultTimeout is a Config.Timeout that outlasts the hiccups of a working network.
const DefaultTimeout = 20 * time.Second

// Config describes a Mesh. All ranks must agree on Key, MaxFrame, Timeout and Encrypt.
type Config struct {
	// Key is where ranks put their addresses. It also keeps two meshes of one job apart.
	Key string
	// MaxFrame is the size of the largest frame, at most FrameLimit.
	MaxFrame int
	// Timeout is how long a host may be silent before it is given up. It is at least three seconds.
	Timeout time.Duration
	// Encrypt is a value of the parameter of that name. The zero value stands for its default.
	Encrypt string
	// Interfaces chooses the addresses that are given to other hosts.
	Interfaces Filter
	// Ports is where to listen. The zero value leaves that to the kernel.
	Ports PortRange
	// SendBuffer and ReceiveBuffer size the kernel's buffers. Zero lets them grow as needed.
	SendBuffer, ReceiveBuffer int
	// CheckPeer, if not nil, may refuse a peer before it is dialled. It runs without the engine's lock.
	CheckPeer func(peer int) error
	// Logf, if not nil, is told of addresses and connections, from any goroutine.
	Logf func(format string, args ...any)
}

// A Sink takes what arrives, as a btl.StreamSink does. It is called only from the engine's polls.
type Sink interface {
	Deliver(peer int, frame []byte)
	Writable(peer int)
	Land(peer int, head []byte, n int) []byte
	Landed(peer int)
	Streamed(peer int)
}

// A Mesh is one rank's end of its links to the others.
type Mesh struct {
	env    job.Env
	config Config
	self   identity
	key    *tlspin.Key // It is nil if no connection is encrypted.
	host   host        // It is zero if all ranks share a loopback interface.

	lateHandshakes atomic.Int64 // The listener has given up this many TLS handshakes.

	listener   net.Listener
	ctx        context.Context // It ends with Close.
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	peerTable  peerTable

	source source
}

// Open listens, and puts this rank's addresses. It listens beyond the loopback interface only if
// some rank is on another host.
func Open(env job.Env, config Config) (*Mesh, error) {
	m := &Mesh{env: env, config: config}
	m.self = identity{rank: env.Rank(), size: env.Size(), secret: env.Secret(), purpose: config.Key}
	if err := m.source.open(env, config); err != nil {
		return nil, err
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.makeKey()
	if err := m.listen(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Start begins to take connections and frames. It is called without the engine's lock, once all
// ranks have opened their meshes.
func (m *Mesh) Start(sink Sink) {
	engine := m.env.Engine()
	engine.Lock()
	m.source.sink = sink
	engine.Register(&m.source)
	engine.Unlock()

	m.goroutines.Go(m.acceptAll)
	if len(m.host.all) > 0 || m.key != nil {
		m.goroutines.Go(m.scheduleChecks)
	}
}

// Connect returns the link to another rank, which is full until a connection stands. If none can
// be made, the job fails. It needs the engine's lock.
func (m *Mesh) Connect(peer int) *Link {
	link, isNew := m.source.link(peer)
	if isNew {
		m.goroutines.Go(func() {
			if err := m.dial(peer); err != nil {
				m.source.post(func() { link.failUnlessConnected(err) })
			}
		})
	}
	return link
}

// Close ends all goroutines and connections. The engine must have stopped.
func (m *Mesh) Close() {
	m.cancel()
	if m.listener != nil {
		m.listener.Close()
	}
	m.goroutines.Wait()
	m.peerTable.closeAll()
	m.source.close()
}

// establish hands the one connection that a pair of ranks keeps to the engine.
func (m *Mesh) establish(c connection) {
	fd, err := detach(c.TCPConn)
	if err != nil {
		// This is no lost peer: the fault is this rank's own, and must be named before what the peer then sees.
		m.source.post(func() { m.env.Engine().Stop(fmt.Errorf("cannot keep the TCP connection to rank %d: %w", c.peer, err)) })
		return
	}
	remote, manner := c.RemoteAddr().String(), "encrypted"
	if m.encrypts(c.peer) {
		c.tunnel.wire.Conn = nil
	} else {
		c.tunnel, manner = nil, "in clear"
	}
	m.logf("connected to rank %d at %s, %s", c.peer, remote, manner)
	m.peerTable.setConnected(c.peer, fd)
	m.source.post(func() {
		link, _ := m.source.link(c.peer)
		link.attach(fd, remote, c.tunnel)
	})
}

func (m *Mesh) logf(format string, args ...any) {
	if m.config.Logf != nil {
		m.config.Logf(format, args...)
	}
}
