package btltest

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// Shaky wraps the transport that is registered under name. At random the result says that it is
// full, holds frames back, and stalls for up to a few milliseconds, which is long enough for a waiter
// to go to sleep. It keeps the contract all the while, so whatever hangs or breaks above it has a
// fault of its own. The seed and the rank decide the draws.
//
// Register the result under another name, and leave the original out of the job's list.
func Shaky(name string, seed uint64) btl.Opener {
	return func(env job.Env, params *mca.Params) (btl.Module, error) {
		open, err := harness.Opener(btl.Framework, name)
		if err != nil {
			return nil, err
		}
		inner, err := open(env, params)
		if err != nil {
			return nil, err
		}
		return &shaky{Module: inner, engine: env.Engine(), random: rand.New(rand.NewPCG(seed, uint64(env.Rank())))}, nil
	}
}

const (
	disruptionOdds = 16 // One call in so many is disrupted.
	longStallOdds  = 32 // One stall in so many is long.
	shortStall     = 50 * time.Microsecond
	longStall      = 4 * time.Millisecond
	maxHeld        = 256
)

// shaky stands between a transport and its Sink, in both directions.
type shaky struct {
	btl.Module
	engine *job.Engine
	random *rand.Rand
	sink   btl.Sink

	held  []func() // These calls to the Sink wait, in order.
	until time.Time
	alarm *time.Timer
}

func (s *shaky) Start(sink btl.Sink) error {
	s.sink = sink
	s.alarm = time.AfterFunc(time.Hour, s.engine.Wake)
	if err := s.Module.Start(s); err != nil {
		return err
	}
	s.engine.Register(s)
	return nil
}

func (s *shaky) Close() error {
	if s.alarm != nil {
		s.alarm.Stop()
	}
	return s.Module.Close()
}

func (s *shaky) disrupts() bool { return s.random.IntN(disruptionOdds) == 0 }

// stall keeps a call, and all after it, for a later poll.
func (s *shaky) stall(call func()) {
	if len(s.held) == 0 {
		limit := shortStall
		if s.random.IntN(longStallOdds) == 0 {
			limit = longStall
		}
		s.until = time.Now().Add(time.Duration(s.random.Int64N(int64(limit))))
	}
	s.held = append(s.held, call)
}

// pass makes a call now or later.
func (s *shaky) pass(call func()) {
	if len(s.held) >= maxHeld {
		s.release()
	}
	if len(s.held) > 0 || s.disrupts() {
		s.stall(call)
	} else if s.engine.Err() == nil {
		call()
	}
}

func (s *shaky) release() (calls int) {
	held := s.held
	s.held = nil
	for _, call := range held {
		if s.engine.Err() == nil {
			call()
		}
	}
	return len(held)
}

func (s *shaky) Poll() (events int) {
	if len(s.held) == 0 || time.Now().Before(s.until) {
		return 0
	}
	return s.release()
}

func (s *shaky) Arm() (fd int, idle bool) {
	if len(s.held) == 0 {
		return -1, true
	}
	left := time.Until(s.until)
	if left > shortStall {
		s.alarm.Reset(left)
	}
	return -1, left > shortStall
}

func (s *shaky) Deliver(peer int, frame []byte) {
	frame = slices.Clone(frame)
	s.pass(func() {
		s.sink.Deliver(peer, frame)
		clear(frame) // It was only borrowed.
	})
}

func (s *shaky) Writable(peer int) { s.pass(func() { s.sink.Writable(peer) }) }
func (s *shaky) Landed(peer int)   { s.pass(func() { s.sink.(btl.StreamSink).Landed(peer) }) }

// Land cannot wait, and so ends a stall. Neither can Streamed, as the endpoint has room from then on.
func (s *shaky) Land(peer int, head []byte, n int) []byte {
	s.release()
	return s.sink.(btl.StreamSink).Land(peer, head, n)
}

func (s *shaky) Streamed(peer int) { s.sink.(btl.StreamSink).Streamed(peer) }

func (s *shaky) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	inner, limits, ok := s.Module.Connect(peer)
	if !ok {
		return nil, limits, false
	}
	e := &shakyEndpoint{inner, s, peer}
	streamer, streams := inner.(btl.Streamer)
	copier, copies := inner.(btl.Copier)
	switch {
	case streams && copies:
		return struct {
			*shakyEndpoint
			streaming
			copying
		}{e, streaming{streamer}, copying{copier}}, limits, true
	case streams:
		return struct {
			*shakyEndpoint
			streaming
		}{e, streaming{streamer}}, limits, true
	case copies:
		return struct {
			*shakyEndpoint
			copying
		}{e, copying{copier}}, limits, true
	}
	return e, limits, true
}

// These bring in the optional methods from one level deeper than Reserve and Commit, which win.
type (
	streaming struct{ btl.Streamer }
	copying   struct{ btl.Copier }
)

type shakyEndpoint struct {
	inner btl.Endpoint
	shaky *shaky
	peer  int
}

func (e *shakyEndpoint) Reserve(n int) []byte {
	if e.shaky.disrupts() {
		e.shaky.stall(func() { e.shaky.sink.Writable(e.peer) })
		return nil
	}
	return e.inner.Reserve(n)
}

func (e *shakyEndpoint) Commit(more bool) { e.inner.Commit(more || e.shaky.disrupts()) }
