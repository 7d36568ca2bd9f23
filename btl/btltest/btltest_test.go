package btltest

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	_ "github.com/starling-mpi/starling/btl/self"
	_ "github.com/starling-mpi/starling/btl/tcp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A flaw changes some calls to and from a sound transport. Those that it leaves nil pass through.
type flaw struct {
	start    func(m *flawed)
	deliver  func(m *flawed, peer int, frame []byte)
	writable func(m *flawed, peer int)
	commit   func(e *flawedEndpoint, more bool)
	stream   func(e *flawedEndpoint, body []byte)
	arm      func() (fd int, idle bool)
}

type flawed struct {
	btl.Module
	btl.StreamSink
	flaw
	env  job.Env
	held []byte
}

func (m *flawed) Start(sink btl.Sink) error {
	m.StreamSink = sink.(btl.StreamSink)
	m.env.Engine().Register(m)
	if m.start != nil {
		m.start(m)
	}
	return m.Module.Start(m)
}

func (*flawed) Poll() int { return 0 }

func (m *flawed) Arm() (int, bool) {
	if m.arm == nil {
		return -1, true
	}
	return m.arm()
}

func (m *flawed) Deliver(peer int, frame []byte) {
	if m.deliver == nil {
		m.StreamSink.Deliver(peer, frame)
	} else {
		m.deliver(m, peer, frame)
	}
}

func (m *flawed) Writable(peer int) {
	if m.writable == nil {
		m.StreamSink.Writable(peer)
	} else {
		m.writable(m, peer)
	}
}

func (m *flawed) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	inner, limits, ok := m.Module.Connect(peer)
	limits.Protocols = 0
	return &flawedEndpoint{inner, m, peer}, limits, ok
}

type flawedEndpoint struct {
	btl.Endpoint
	m    *flawed
	peer int
}

func (e *flawedEndpoint) Commit(more bool) {
	if e.m.commit == nil {
		e.Endpoint.Commit(more)
	} else {
		e.m.commit(e, more)
	}
}

func (e *flawedEndpoint) Stream(body []byte) { e.m.stream(e, body) }

func TestFlawsAreFound(t *testing.T) {
	readable, w, err := os.Pipe()
	require.NoError(t, err)
	defer readable.Close()
	w.Close()
	alwaysReadable := int(readable.Fd())

	for name, tc := range map[string]struct {
		flaw
		over, check, says string
		waits             bool // The flaw shows only in that nothing happens.
	}{
		"damages one size": {check: "Sizes", says: "3001 bytes from rank 0 is damaged", flaw: flaw{deliver: func(m *flawed, peer int, frame []byte) {
			if len(frame) == 3001 {
				frame[3000]++
			}
			m.StreamSink.Deliver(peer, frame)
		}}},
		"swaps frames": {check: "Sizes", says: "out of order", flaw: flaw{deliver: func(m *flawed, peer int, frame []byte) {
			if len(frame) == 100 {
				m.held = slices.Clone(frame)
				return
			}
			if m.StreamSink.Deliver(peer, frame); m.held != nil {
				m.StreamSink.Deliver(peer, m.held)
			}
		}}},
		"repeats a frame": {check: "More", says: "came twice|out of order", flaw: flaw{deliver: func(m *flawed, peer int, frame []byte) {
			m.StreamSink.Deliver(peer, frame)
			m.StreamSink.Deliver(peer, frame)
		}}},
		"loses the last frame": {check: "ReceiveWithoutConnect", says: "1 of 2 frames from rank 1 have not reached rank 0", waits: true,
			flaw: flaw{deliver: func(m *flawed, peer int, frame []byte) {
				if len(frame) < btl.MinFrame {
					m.StreamSink.Deliver(peer, frame)
				}
			}}},
		"never says that there is room": {check: "FullThenWritable", says: "no Writable followed", waits: true,
			flaw: flaw{writable: func(*flawed, int) {}}},
		"calls the Sink from Commit": {check: "More", says: "Writable was called from somewhere other than Poll",
			flaw: flaw{commit: func(e *flawedEndpoint, more bool) {
				e.Endpoint.Commit(more)
				e.m.Writable(e.peer)
			}}},
		"spoils a body": {over: "tcp", check: "Streamer", says: "body of .* is damaged",
			flaw: flaw{stream: func(e *flawedEndpoint, body []byte) {
				e.Endpoint.(btl.Streamer).Stream(body)
				clear(body)
			}}},
		"never sleeps": {check: "SleepAndWake", says: "never sleeps", waits: true,
			flaw: flaw{arm: func() (int, bool) { return -1, false }}},
		"fails the job": {check: "Order", says: "peer lost.*on purpose",
			flaw: flaw{deliver: func(m *flawed, peer int, _ []byte) { m.env.Fail(peer, errors.New("on purpose")) }}},
		"is woken for nothing": {check: "SleepAndWake", says: "always readable",
			flaw: flaw{arm: func() (int, bool) { return alwaysReadable, true }}},
		"leaves a goroutine": {check: "More", says: "(?s)goroutines outlive Close.*TestFlawsAreFound", waits: true,
			flaw: flaw{start: func(*flawed) { go func() { <-t.Context().Done() }() }}},
		"leaves a descriptor": {check: "More", says: "2 descriptors outlive Close", waits: true,
			flaw: flaw{start: func(*flawed) {
				f, _ := os.Open(os.DevNull)
				t.Cleanup(func() { f.Close() })
			}}},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.over == "" {
				tc.over = "self"
			}
			s, err := newSubject(tc.over, nil)
			require.NoError(t, err)
			sound := s.open
			s.open = func(env job.Env, params *mca.Params) (btl.Module, error) {
				inner, err := sound(env, params)
				return &flawed{Module: inner, flaw: tc.flaw, env: env}, err
			}
			if tc.waits {
				s.timeout = 300 * time.Millisecond
			}
			c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == tc.check })]
			err = s.runCheck(c)
			require.Error(t, err)
			require.Regexp(t, tc.says, err.Error())
		})
	}
}

func TestUnknownTransport(t *testing.T) {
	_, err := newSubject("pigeon", nil)
	require.ErrorContains(t, err, `no transport is registered as "pigeon"`)
}

func init() {
	btl.Register(btl.Component{Name: "shaky_tcp", OnlyByName: true, Open: Shaky("tcp", 1)})
	btl.Register(btl.Component{Name: "shaky_self", OnlyByName: true, Open: func(env job.Env, _ *mca.Params) (btl.Module, error) {
		defaults, err := mca.Load(mca.Sources{}) // Transport self reaches other ranks only if no other is named.
		if err != nil {
			return nil, err
		}
		return Shaky("self", 1)(env, defaults)
	}})
}

func TestShakyKeepsTheContract(t *testing.T) {
	t.Run("self", func(t *testing.T) { Run(t, "shaky_self") })
	t.Run("tcp", func(t *testing.T) { Run(t, "shaky_tcp") })
}

// One byte at a time never fills the transport underneath.
func TestShakyRefusesAtRandom(t *testing.T) {
	s, err := newSubject("shaky_self", nil)
	require.NoError(t, err)
	refusals := 0
	require.NoError(t, s.runCheck(check{ranks: 2, run: func(j *testJob) error {
		for range 200 {
			j.ranks[0].locked(func() {
				rt := j.ranks[0].routes[1]
				if rt.send(frameSpec{size: 1}); rt.full.Load() {
					refusals++
				}
			})
			if err := j.awaitArrival(); err != nil {
				return err
			}
		}
		return nil
	}}))
	require.Positive(t, refusals)
	require.Less(t, refusals, 100)
}
