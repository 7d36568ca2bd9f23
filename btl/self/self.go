// Package self is the transport within a process: from a rank to itself, and between ranks that are
// goroutines. It uses only Go's heap and locks, so the race detector sees all that it does.
package self

import (
	"io"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

const maxFrame = 64 << 10

var eagerLimit = mca.Size("btl_self_eager_limit", 16<<10, "largest message sent before its receive is posted")

func init() {
	btl.Register(btl.Component{Name: "self", Priority: 100, Always: true, Help: "within a process", Open: open})
}

type module struct {
	env    job.Env
	limits btl.Limits
	inbox  *inbox
	sink   btl.Sink
	batch  []byte // These frames are being delivered.
	lost   job.PerProcess[bool]

	// A user who lists other transports for ranks in one process means to try those.
	reachesSiblings bool
	listening       bool
}

func open(env job.Env, params *mca.Params) (btl.Module, error) {
	m := &module{
		env:             env,
		limits:          btl.Limits{MaxFrame: maxFrame, Eager: eagerLimit.In(params), Ways: btl.WayRead},
		inbox:           inboxOf(env),
		reachesSiblings: !btl.Framework.RequestsOtherThan(params, "self"),
	}
	if m.reachesSiblings && env.Engine().Oversubscription() == job.AmongGoroutines {
		btl.ServeNode(env)
	}
	env.Engine().Lock()
	defer env.Engine().Unlock()
	env.Engine().OnStop(m.inbox.exposed.withdrawAll)
	return m, nil
}

type inboxKey struct{}

func inboxOf(env job.Env) *inbox {
	shared, _ := env.Shared(inboxKey{}, func() (io.Closer, error) { // This cannot fail.
		return &inbox{rank: env.Rank(), engine: env.Engine()}, nil
	})
	return shared.(*inbox)
}

func (m *module) Start(sink btl.Sink) error {
	m.sink = sink
	if m.env.Engine().Oversubscription() == job.AmongGoroutines {
		m.listen()
	}
	return nil
}

// listen registers the module. That is put off until frames can come, since each Source slows all polling a little.
func (m *module) listen() {
	if !m.listening {
		m.listening = true
		m.env.Engine().Register(m)
	}
}

func (m *module) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	sibling := m.env.Sibling(peer)
	if sibling == nil || peer != m.env.Rank() && !m.reachesSiblings {
		return nil, btl.Limits{}, false
	}
	m.listen()
	return &endpoint{from: m.inbox, to: inboxOf(sibling)}, m.limits, true
}

// Disconnect makes the module a btl.Survivor. One poll empties the inbox.
func (m *module) Disconnect(peer int) {
	m.Poll()
	m.lost.Set(peer, true)
}

func (*module) Close() error { return nil }

func (m *module) Poll() (events int) {
	if !m.inbox.pending.Load() {
		return 0
	}
	var writable []int
	m.batch, writable = m.inbox.collect(m.batch)
	for rest := m.batch; len(rest) > 0; {
		var from int
		var frame []byte
		if from, frame, rest = nextFrame(rest); !m.lost.Get(from) {
			m.sink.Deliver(from, frame)
		}
	}
	for _, peer := range writable {
		if !m.lost.Get(peer) {
			m.sink.Writable(peer)
		}
	}
	return 1
}

func (m *module) Arm() (fd int, idle bool) { return -1, m.inbox.arm() }
