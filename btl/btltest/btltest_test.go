package btltest

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	_ "github.com/starling-mpi/starling/btl/self"
	_ "github.com/starling-mpi/starling/btl/tcp"
	_ "github.com/starling-mpi/starling/btl/vader"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var flawParam = mca.String("btl_flawed_flaw", "", "how to break the contract")

func init() {
	for _, name := range []string{"self", "tcp", "vader"} {
		btl.Register(btl.Component{Name: "shaky_" + name, OnlyByName: true, Open: asIfAlone(name, Shaky(name, 1))})
		btl.Register(btl.Component{Name: "flawed_" + name, OnlyByName: true, Open: func(env job.Env, params *mca.Params) (btl.Module, error) {
			sound, _ := btl.Framework.Lookup(name)
			inner, err := asIfAlone(name, sound.Open)(env, params)
			return &flawed{Module: inner, flaw: flawParam.In(params), env: env}, err
		}})
	}
}

// asIfAlone lets a wrapped transport believe that the job names it and no other, so that it serves all ranks.
func asIfAlone(name string, open btl.Opener) btl.Opener {
	return func(env job.Env, _ *mca.Params) (btl.Module, error) {
		params, err := mca.Load(mca.Sources{Program: []mca.Setting{{Name: "btl", Value: name}}})
		if err != nil {
			return nil, err
		}
		return open(env, params)
	}
}

// A flawed transport is a sound one with one flaw.
type flawed struct {
	btl.Module
	btl.StreamSink
	flaw string
	env  job.Env
	held []byte
}

// alwaysReadable is a pipe whose other end is closed.
var alwaysReadable *os.File

func (m *flawed) Start(sink btl.Sink) error {
	m.StreamSink = sink.(btl.StreamSink)
	m.env.Engine().Register(m)
	switch m.flaw {
	case "leaves a goroutine":
		go func() { select {} }()
	case "leaves a descriptor":
		_, _ = syscall.Dup(2)
	}
	return m.Module.Start(m)
}

func (*flawed) Poll() int { return 0 }

func (m *flawed) Arm() (int, bool) {
	if m.flaw == "is woken for nothing" {
		return int(alwaysReadable.Fd()), true
	}
	return -1, m.flaw != "never sleeps"
}

func (m *flawed) Deliver(peer int, frame []byte) {
	switch {
	case m.flaw == "damages one size" && len(frame) == 3001:
		frame[3000]++
	case m.flaw == "swaps frames" && len(frame) == 100:
		m.held = slices.Clone(frame)
		return
	case m.flaw == "repeats a frame":
		m.StreamSink.Deliver(peer, frame)
	case m.flaw == "loses the last frame" && len(frame) == btl.MinFrame:
		return
	case m.flaw == "fails the job":
		m.env.Fail(peer, errors.New("on purpose"))
	}
	if m.StreamSink.Deliver(peer, frame); m.held != nil {
		m.StreamSink.Deliver(peer, m.held)
	}
}

func (m *flawed) Writable(peer int) {
	if m.flaw != "never says that there is room" {
		m.StreamSink.Writable(peer)
	}
}

func (m *flawed) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	inner, limits, ok := m.Module.Connect(peer)
	limits.Ways = 0
	return &flawedEndpoint{inner, m, peer}, limits, ok
}

// A flawedEndpoint claims every optional interface, so a check of one needs a transport that has it.
type flawedEndpoint struct {
	btl.Endpoint
	m    *flawed
	peer int
}

func (e *flawedEndpoint) Commit(more bool) {
	if e.Endpoint.Commit(more); e.m.flaw == "calls the Sink from Commit" {
		e.m.Writable(e.peer)
	}
}

func (e *flawedEndpoint) Stream(body []byte) {
	if e.Endpoint.(btl.Streamer).Stream(body); e.m.flaw == "spoils a body" {
		clear(body)
	}
}

func (e *flawedEndpoint) Peek(looks int) []byte {
	frame := e.Endpoint.(btl.Peeker).Peek(looks)
	if e.m.flaw == "finds nothing" {
		return nil
	}
	if e.m.flaw == "consumes in Peek" && frame != nil {
		e.Consume()
	}
	return frame
}

func (e *flawedEndpoint) Consume() {
	if e.m.flaw != "ignores Consume" {
		e.Endpoint.(btl.Peeker).Consume()
	}
}

func TestFlawsAreFound(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	w.Close()
	alwaysReadable = r

	kit.Finds(t, "flawed_self", flawParam, []harness.Flaw{
		{Name: "damages one size", Check: "Sizes", Says: "3001 bytes from rank 0 is damaged"},
		{Name: "swaps frames", Check: "Sizes", Says: "out of order"},
		{Name: "repeats a frame", Check: "More", Says: "came twice|out of order"},
		{Name: "loses the last frame", Check: "ReceiveWithoutConnect", Says: "1 of 2 frames from rank 1 have not reached rank 0", Hangs: true},
		{Name: "never says that there is room", Check: "FullThenWritable", Says: "no Writable followed", Hangs: true},
		{Name: "calls the Sink from Commit", Check: "More", Says: "Writable was called from somewhere other than Poll"},
		{Name: "never sleeps", Check: "SleepAndWake", Says: "never sleeps", Hangs: true},
		{Name: "fails the job", Check: "Order", Says: "peer lost.*on purpose"},
		{Name: "is woken for nothing", Check: "SleepAndWake", Says: "always readable"},
		{Name: "leaves a goroutine", Check: "More", Says: `(?s)goroutines outlive Close.*\(\*flawed\).Start`},
		{Name: "leaves a descriptor", Check: "More", Says: "2 descriptors outlive Close"},
	})
	kit.Finds(t, "flawed_tcp", flawParam, []harness.Flaw{{Name: "spoils a body", Check: "Streamer", Says: "body of .* is damaged"}})
	kit.Finds(t, "flawed_vader", flawParam, []harness.Flaw{
		{Name: "finds nothing", Check: "Peeker", Says: "no Peek finds the next frame", Hangs: true},
		{Name: "consumes in Peek", Check: "Peeker", Says: "out of order"},
		{Name: "ignores Consume", Check: "Peeker", Says: "out of order"},
	})
}

func TestUnknownTransport(t *testing.T) {
	_, err := Shaky("pigeon", 1)(nil, nil)
	require.ErrorContains(t, err, `no component is registered as "pigeon"`)
}

func TestShakyKeepsTheContract(t *testing.T) {
	t.Run("self", func(t *testing.T) { Run(t, "shaky_self") })
	t.Run("tcp", func(t *testing.T) { Run(t, "shaky_tcp") })
}

// One byte at a time never fills the transport underneath.
func TestShakyRefusesAtRandom(t *testing.T) {
	refusals := 0
	j := harness.NewJob(2, t.Output())
	j.Component = "shaky_self"
	require.NoError(t, j.Run(check("", 2, func(n *network) {
		for range 200 {
			n.ranks[0].Locked(func() {
				rt := n.ranks[0].routes[1]
				if rt.send(frameSpec{size: 1}); rt.full.Load() {
					refusals++
				}
			})
			n.awaitArrival()
		}
	}).Script))
	require.Positive(t, refusals)
	require.Less(t, refusals, 100)
}
