// Package tcp joins the ranks of a job by authenticated TCP connections that carry frames. It is
// the wire under btl/tcp, and keeps the contract of package btl. Between hosts the frames travel in TLS.
//
// Goroutines listen, dial and shake hands, through package tcpconn. A finished connection is then taken
// out of Go's netpoller, which would wake a thread for every packet, and handed to the engine. From
// there on it is touched only under the engine's lock, by system calls that never block.
package tcp

import (
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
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
	Interfaces tcpconn.Filter
	// Ports is where to listen. The zero value leaves that to the kernel.
	Ports tcpconn.PortRange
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
	env        job.Env
	config     Config
	endpoint   *tcpconn.Endpoint // It has no Key if no connection is encrypted.
	spansHosts bool

	listener   net.Listener
	ctx        context.Context // It ends with Close.
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// The sockets that were kept stay open until Close, so that neither the engine nor its watcher ever
	// holds a number that has been given out again.
	keptMu sync.Mutex
	kept   []int

	source source
}

// Open listens, and puts this rank's addresses. It listens beyond the loopback interface only if
// some rank is on another host.
func Open(env job.Env, config Config) (*Mesh, error) {
	m := &Mesh{env: env, config: config}
	m.endpoint = &tcpconn.Endpoint{
		Peers: env, Timeout: config.Timeout, HeadStart: config.Timeout / 10,
		Secret: env.Secret(), Purpose: config.Key, PeerKey: m.peerKey,
		Established: m.establish, Control: m.sizeBuffers, Tune: m.tune,
		UnderTLS: func(socket net.Conn) net.Conn { return &wire{Conn: socket, timeout: config.Timeout} },
		Dropped:  func(from net.Addr, why error) { m.logf("dropped a connection from %v: %v", from, why) },
	}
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

	m.goroutines.Go(m.accept)
	if m.spansHosts || m.endpoint.Key != nil {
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

// Disconnect delivers what has arrived from a peer that has died, and ends its link for good. It is
// called from a poll.
func (m *Mesh) Disconnect(peer int) {
	m.source.runCallbacks() // A connection may be waiting to be attached.
	l, _ := m.source.link(peer)
	l.hangUp(errClosedByPeer)
	l.disconnected, l.body, l.inbox.landing = true, nil, nil
}

// Close ends all goroutines and connections. The engine must have stopped.
func (m *Mesh) Close() {
	m.cancel()
	if m.listener != nil {
		m.listener.Close()
	}
	m.goroutines.Wait()
	for _, socket := range m.kept {
		unix.Close(socket)
	}
	m.kept = nil
	m.source.close()
}

func (m *Mesh) logf(format string, args ...any) {
	if m.config.Logf != nil {
		m.config.Logf(format, args...)
	}
}
