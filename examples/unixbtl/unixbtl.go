// Package unixbtl is a transport over Unix sockets, written to be read. A program that imports it
// can be run with --mca btl self,unix.
//
// Goroutines do the blocking reads and writes. They never touch the Sink: they post functions, which
// the engine runs when it polls.
package unixbtl

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"runtime"
	"sync"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

const (
	maxFrame    = 64 << 10
	queueLength = 32

	socketKey = "btl.unix.socket"
	ticketKey = "btl.unix.ticket"
)

var eagerLimit = mca.Size("btl_unix_eager_limit", 16<<10, "largest message sent before its receive is posted")

func init() {
	btl.Register(btl.Component{Name: "unix", Priority: 20, Help: "Unix sockets within a node", Open: open})
}

type module struct {
	env      job.Env
	limits   btl.Limits
	sink     btl.Sink
	listener net.Listener
	ticket   string // Any process can connect, but only the job's ranks can look this up.
	posted   chan func()

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

func open(env job.Env, params *mca.Params) (btl.Module, error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("%w: abstract sockets need Linux", mca.ErrUnavailable)
	}
	listener, err := net.Listen("unix", "@unixbtl/"+rand.Text())
	if err != nil {
		return nil, err
	}
	m := &module{
		env:      env,
		limits:   btl.Limits{MaxFrame: maxFrame, Eager: eagerLimit.In(params)},
		listener: listener,
		ticket:   rand.Text(),
		posted:   make(chan func(), queueLength),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	env.Put(socketKey, []byte(listener.Addr().String()))
	env.Put(ticketKey, []byte(m.ticket))
	return m, nil
}

func (m *module) Start(sink btl.Sink) error {
	m.sink = sink
	m.env.Engine().Register(m)
	m.goroutines.Go(m.accept)
	return nil
}

func (m *module) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	if m.env.Node(peer) != m.env.Node(m.env.Rank()) {
		return nil, btl.Limits{}, false
	}
	e := &endpoint{queue: make(chan []byte, queueLength)}
	m.goroutines.Go(func() { m.lose(peer, m.send(peer, e.queue)) })
	return e, m.limits, true
}

func (m *module) Close() error {
	m.cancel()
	err := m.listener.Close()
	m.goroutines.Wait()
	return err
}

// post has the engine call f, with its lock held. It waits while the engine is behind, which in the
// end makes the sending rank's endpoint full.
func (m *module) post(f func()) {
	select {
	case m.posted <- f:
		m.env.Engine().Wake()
	case <-m.ctx.Done():
	}
}

func (m *module) lose(peer int, cause error) { m.post(func() { m.env.Fail(peer, cause) }) }

// Poll implements job.Source.
func (m *module) Poll() (events int) {
	for ; events < queueLength && len(m.posted) > 0 && m.env.Engine().Err() == nil; events++ {
		(<-m.posted)()
	}
	return events
}

// Arm implements job.Source. There is no descriptor to watch, as post wakes the engine.
func (m *module) Arm() (fd int, idle bool) { return -1, len(m.posted) == 0 }
