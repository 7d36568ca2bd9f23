package am

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

// A rig is a Module with one window, on a messaging layer that the test plays.
type rig struct {
	job.Env
	pml.Context
	module  *Module
	memory  []byte // The window lies between two margins.
	batches [][]byte
	sent    int
	failure error
}

const margin, windowSize = 64, 256

func newRig() *rig {
	g := &rig{memory: shm.OnHeap(windowSize + 2*margin)}
	g.module = &Module{env: g, engine: &job.NewDriver(job.Alone).Engine, context: g, windows: map[uint32]*Window{}}
	g.module.windows[0] = &Window{module: g.module, own: &part{new(control), g.memory[margin:][:windowSize], 0}}
	return g
}

func (*rig) Bind(int, []int, []uint32) {}

// Fail lets the engine run on, as it does in a job that outlives a peer.
func (g *rig) Fail(_ int, cause error) { g.failure = cmp.Or(g.failure, cause) }

func (g *rig) Send(r *job.Request, src datatype.Buffer, _, _ int, _ pml.Mode) {
	g.sent += src.Size()
	r.Complete(nil)
}

func (g *rig) Recv(r *job.Request, dst datatype.Buffer, _, _ int) {
	if len(g.batches) > 0 {
		r.Status = job.Status{Source: 1, Bytes: dst.UnpackAt(g.batches[0], 0)}
		g.batches = g.batches[1:]
		r.Complete(nil)
	}
}

func (g *rig) listen() { g.module.listen(0, []int{0, 1}, nil) }

func (g *rig) deliver(batches ...[]byte) {
	g.batches = batches
	g.listen()
	for events := 1; events > 0; {
		events = g.module.engine.Poll()
	}
}

func encode(h record, payload ...byte) []byte {
	h.length = max(h.length, len(payload))
	return append(h.appendTo(nil), payload...)
}

func defineType(t *datatype.Type) []byte {
	form, _ := t.MarshalBinary()
	return encode(record{kind: kindType, slot: 1}, form...)
}

var (
	sum        = osc.CodeOf(op.Sum)
	everyOther = defineType(datatype.Vector(2, 1, 2, datatype.Of[int16]()))

	goodBatches = [][]byte{
		encode(record{kind: kindPut, offset: windowSize - 2}, 1, 2),
		encode(record{kind: kindPut, detached: true, length: 3}),
		encode(record{kind: kindGet, length: windowSize}),
		encode(record{kind: kindGet, detached: true, length: windowSize}),
		encode(record{kind: kindWords, number: reflect.Int32, code: sum}, 1, 2, 3, 4),
		encode(record{kind: kindFetch, number: reflect.Complex64, code: osc.CompareSwap, offset: 4}),
		slices.Concat(everyOther, encode(record{kind: kindElements, slot: 1, count: 2, start: 2, code: sum}, 1, 2, 3, 4)),
		slices.Concat(encode(record{kind: kindLock}), encode(record{kind: kindUnlock}), encode(record{kind: kindSync})),
	}
	badBatches = map[string][]byte{
		"cut short":             encode(record{kind: kindPut}, 1, 2)[:headerSize+1],
		"too long":              encode(record{kind: kindGet, length: maxInline + 1}),
		"no window 1":           encode(record{kind: kindPut, window: 1}, 1),
		"no record of kind 99":  encode(record{kind: 99}),
		"outside a window":      encode(record{kind: kindPut, offset: windowSize - 1}, 1, 2),
		"outside a view":        slices.Concat(everyOther, encode(record{kind: kindPut, slot: 1, count: 1, start: 3}, 1, 2)),
		"not whole operands":    slices.Concat(everyOther, encode(record{kind: kindElements, slot: 1, count: 1, code: sum}, 1)),
		"the Type is nil":       encode(record{kind: kindPut, slot: 2, count: 1}, 1),
		"no aligned number":     encode(record{kind: kindUpdate, number: reflect.Int64, code: sum, offset: 4}),
		"invalid operation":     encode(record{kind: kindUpdate, number: reflect.Int64, code: 99}),
		"no request":            encode(record{kind: kindReply}),
		"nobody waits":          encode(record{kind: kindGranted}),
		"not held":              encode(record{kind: kindUnlock, exclusive: true}),
		"3 bytes in place of 4": encode(record{kind: kindPut, detached: true, length: 4}),
	}
)

func TestABadRecordFailsItsSenderAndEndsItsStream(t *testing.T) {
	for want, batch := range badBatches {
		g := newRig()
		g.deliver(batch, []byte{0, 0, 0}, encode(record{kind: kindPut}, 1))
		require.ErrorContains(t, g.failure, want)
		require.Equal(t, make([]byte, len(g.memory)), g.memory, want)
	}
}

// A target must not wait under the engine's lock for an accumulate lock that another process holds.
func TestARecordIsPutOffWhileAnotherRankAccumulates(t *testing.T) {
	g := newRig()
	own := g.module.windows[0].own
	require.True(t, own.tryLockAccumulate())
	g.batches = [][]byte{encode(record{kind: kindElements, code: sum}, 5)}
	g.listen()
	g.module.engine.Poll()
	require.Zero(t, own.memory[0])
	own.unlockAccumulate()
	g.module.engine.Poll()
	require.EqualValues(t, 5, own.memory[0])
}

func TestADeadRanksAccumulateLockIsFreed(t *testing.T) {
	w := newRig().module.windows[0]
	w.members, w.parts = []int{4, 5, 6}, []*part{w.own, nil, nil}
	require.True(t, (&part{w.own.control, nil, 2}).tryLockAccumulate())
	w.loseMember(5)
	require.False(t, w.own.tryLockAccumulate(), "its holder lives")
	w.loseMember(6)
	require.True(t, w.own.tryLockAccumulate())
}

// stopAtWait is a Source that stops the engine once an origin waits for a peer.
type stopAtWait struct{ *peer }

func (s stopAtWait) Poll() int {
	if len(s.waiters) > 0 {
		s.module.engine.Stop(job.ErrCanceled)
	}
	return 0
}

func (stopAtWait) Arm() (int, bool) { return -1, true }

func TestAFloodWaitsForASilentTarget(t *testing.T) {
	g := newRig()
	g.deliver()
	g.module.engine.Register(stopAtWait{g.module.peer(1)})
	w := &Window{module: g.module, members: []int{0, 1}, ids: []uint32{0, 0}}
	var err error
	for puts := 0; puts < maxCredit && err == nil; puts++ {
		err = w.Put(datatype.Slice(g.memory[:8]), osc.Place{Rank: 1})
	}
	require.ErrorIs(t, err, job.ErrCanceled)
	require.InDelta(t, maxCredit, g.sent, 2*maxBatch)
}

func FuzzBatch(f *testing.F) {
	for _, batch := range goodBatches {
		f.Add(batch)
	}
	for _, batch := range badBatches {
		f.Add(batch)
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		g := newRig()
		g.deliver(batch, []byte{1, 2, 3})
		margins := slices.Concat(g.memory[:margin], g.memory[margin+windowSize:])
		require.True(t, bytes.Equal(margins, make([]byte, 2*margin)), "memory outside the window has changed")
	})
}

func TestAFenceFailsOnlyIfItsPeerDiedBeforeIt(t *testing.T) {
	g := newRig()
	w := g.module.windows[0]
	w.members, w.ids = []int{0, 1}, []uint32{0, 0}
	g.deliver(encode(record{kind: kindFence}))
	g.module.peer(1).lose(job.ErrPeerLost)
	require.NoError(t, w.Fence(job.Call{}))
	require.ErrorIs(t, w.Fence(job.Call{}), job.ErrPeerLost)
}

// One copy stores its bytes in any order.
func TestPutsAreNotJoinedAcrossOrder(t *testing.T) {
	g := newRig()
	w := g.module.windows[0]
	w.members, w.ids = []int{0, 1}, []uint32{0, 0}
	g.listen()
	put := func(b byte) { require.NoError(t, w.Put(datatype.Ptr(&b), osc.Place{Rank: 1, Offset: int(b)})) }
	put(0)
	put(1)
	require.NoError(t, w.Order())
	put(2)
	put(3)
	require.Equal(t, slices.Concat(encode(record{kind: kindPut}, 0, 1), encode(record{kind: kindPut, offset: 2}, 2, 3)), g.module.peer(1).batch)
}
