package ob1

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/credit"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// drain is a transport that takes every frame and delivers none.
type drain struct{}

func (drain) Start(btl.Sink) error { return nil }
func (drain) Close() error         { return nil }
func (drain) Reserve(n int) []byte { return make([]byte, n) }
func (drain) Commit(bool)          {}
func (drain) Connect(int) (btl.Endpoint, btl.Limits, bool) {
	return drain{}, btl.Limits{MaxFrame: btl.MinFrame, Eager: 8}, true
}

// aloneOn returns the module of a job of one rank.
func aloneOn(t *testing.T, link btl.Module) *module {
	env, err := jobenv.Join(jobenv.InProcess(inprocess.Conns(1))[0], nil)
	require.NoError(t, err)
	m := newModule(env, nil)
	m.transports = []*transport{{module: link}}
	return m
}

func frameOf(size int, put func([]byte)) []byte {
	frame := make([]byte, size)
	put(frame)
	return frame
}

// deliverToBusyRank gives frames to a rank with an RTS sent, a receive posted and another in
// mid-rendezvous, and returns the engine's error.
func deliverToBusyRank(t *testing.T, frames ...[]byte) error {
	m := aloneOn(t, drain{})
	c, _ := m.NewContext()
	c.Bind(0, []int{0}, []uint32{0})

	const size, guard = 200, 16
	memory := make([]byte, guard+size+guard)
	dst := datatype.Slice(memory[guard:][:size])
	c.Recv(m.engine.NewRequest(), dst, 0, 1)
	m.Deliver(0, frameOf(rtsSize, func(f []byte) { envelope{key: match.KeyOf(0, 1)}.put(f, kindRTS); rtsHeader{size: size}.put(f) }))
	c.Recv(m.engine.NewRequest(), dst, pml.AnySource, 2)
	c.Send(m.engine.NewRequest(), datatype.Slice(make([]byte, size)), 0, 3, 0)

	for _, frame := range frames {
		if m.engine.Err() == nil {
			m.Deliver(0, frame)
			m.Poll()
		}
	}
	c.Recv(m.engine.NewRequest(), dst, pml.AnySource, pml.AnyTag)
	c.Free()
	require.Equal(t, make([]byte, 2*guard), slices.Concat(memory[:guard], memory[guard+size:]))
	return m.engine.Err()
}

func controlFrame(c control) []byte { return frameOf(controlSize, c.put) }

func dataFrame(receive uint64, offset int) []byte {
	return append(frameOf(dataHeaderSize, dataHeader{receive, offset}.put), bytes.Repeat([]byte{1}, 50)...)
}

var (
	goodFrames = [][]byte{
		frameOf(envelopeSize+4, func(f []byte) { envelope{key: match.KeyOf(0, 2)}.put(f, kindEager) }),
		frameOf(rtsSize, func(f []byte) {
			envelope{key: match.KeyOf(0, 9)}.put(f, kindRTS)
			rtsHeader{size: 50, address: 1}.put(f)
		}),
		controlFrame(control{kind: kindCTS, span: span{0, 200}}),
		controlFrame(control{kind: kindAck, span: span{0, 200}}),
		controlFrame(control{kind: kindCredit, send: uint64(credit.Ask), address: 100}),
		dataFrame(0, 150),
	}
	badFrames = [][]byte{
		{},
		{byte(kindEager)},
		make([]byte, controlSize),
		frameOf(envelopeSize, func(f []byte) { envelope{key: match.KeyOf(0, pml.AnyTag)}.put(f, kindEager) }),
		frameOf(rtsSize, func(f []byte) { envelope{key: match.KeyOf(0, 9)}.put(f, kindRTS); rtsHeader{size: -1}.put(f) }),
		controlFrame(control{kind: kindCTS, send: 1, span: span{0, 200}}),
		controlFrame(control{kind: kindCTS, span: span{0, 201}}),
		controlFrame(control{kind: kindPut, span: span{0, 200}, address: 1}),
		controlFrame(control{kind: kindPutDone, span: span{0, 200}}),
		controlFrame(control{kind: kindCredit}),
		controlFrame(control{kind: kindCredit, send: uint64(credit.Return), address: 100}),
		controlFrame(control{kind: kindCredit, send: uint64(credit.Grant), address: 1 << 63}),
		dataFrame(0, 151),
		dataFrame(0, -1),
		dataFrame(1, 0),
	}
)

func TestFramesThatMakeNoSenseFailTheJob(t *testing.T) {
	for i, frame := range goodFrames {
		require.NoError(t, deliverToBusyRank(t, frame), "frame %d", i)
	}
	for i, frame := range badFrames {
		err := deliverToBusyRank(t, frame)
		require.ErrorIs(t, err, errBadFrame, "frame %d", i)
		require.ErrorIs(t, err, job.ErrPeerLost)
	}
}

func FuzzDeliver(f *testing.F) {
	for i, frame := range slices.Concat(goodFrames, badFrames) {
		f.Add(goodFrames[i%len(goodFrames)], frame, frame)
	}
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		if err := deliverToBusyRank(t, a, b, c); err != nil {
			require.ErrorIs(t, err, errBadFrame)
		}
	})
}

func TestADeathStopsTheEngineUnlessAllTransportsSurvive(t *testing.T) {
	m := aloneOn(t, drain{})
	m.Disconnect(job.Loss{Process: 1, Err: job.ErrPeerLost})
	require.Equal(t, job.ErrPeerLost, m.engine.Err())
}
