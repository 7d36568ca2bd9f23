package onesided

import (
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// A model is every rank's slice, as plain Go. All ranks draw the same operations and apply them to
// their model, and each origin also performs its own.
type model struct {
	kind
	*rand.Rand
	window *mpi.Window[int32]
	slices [][]int32

	origin, target int
	start, end     int // Only this origin uses that part of the target's slice in this round.
}

var modelOps = []struct {
	op    mpi.Op
	apply func(a, b int32) int32
}{
	{mpi.Sum, func(a, b int32) int32 { return a + b }},
	{mpi.Prod, func(a, b int32) int32 { return a * b }},
	{mpi.Min, func(a, b int32) int32 { return min(a, b) }},
	{mpi.Max, func(a, b int32) int32 { return max(a, b) }},
	{mpi.BitAnd, func(a, b int32) int32 { return a & b }},
	{mpi.BitOr, func(a, b int32) int32 { return a | b }},
	{mpi.BitXor, func(a, b int32) int32 { return a ^ b }},
	{mpi.Replace, func(_, b int32) int32 { return b }},
}

func (k kind) checkRandomOperations() {
	m := &model{kind: k, Rand: rand.New(rand.NewPCG(1, 2))}
	for rank := range k.size {
		m.slices = append(m.slices, make([]int32, k.size*(60+7*rank)))
	}
	m.window = open[int32](k, len(m.slices[k.me]))
	steps := []func(){m.put, m.get, m.putView, m.getView, m.atomics}
	for round := range 6 {
		for range 60 {
			m.origin, m.target = m.IntN(k.size), m.IntN(k.size)
			share := len(m.slices[m.target]) / k.size
			m.start = (m.origin + round) % k.size * share
			m.end = m.start + share
			steps[m.IntN(len(steps))]()
		}
		k.ok(m.window.Fence())
		same(k, m.slices[k.me], m.window.Local(), "the local slice")
		k.ok(m.window.Fence())
	}
	k.ok(m.window.Free())
}

func (m *model) mine() bool { return m.origin == m.me }

func (m *model) values(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(m.Uint32())
	}
	return values
}

// run draws a run of the origin's part, which may be empty.
func (m *model) run() (index int, run []int32) {
	index = m.start + m.IntN(m.end-m.start)
	return index, m.slices[m.target][index:][:m.IntN(m.end-index+1)]
}

// access performs an operation, if it is this rank's, and completes it in one of the ways there are.
func (m *model) access(operation func(*mpi.Window[int32]) error) {
	w, way := m.window, m.IntN(5)
	if !m.mine() {
		return
	}
	nothing := func(int) error { return nil }
	flushAll := func(int) error { return w.FlushAll() }
	lockAll, unlockAll := func(int) error { return w.LockAll() }, func(int) error { return w.UnlockAll() }
	around := [][2]func(int) error{{nothing, w.Flush}, {nothing, flushAll}, {w.Lock, w.Unlock}, {w.RLock, w.Unlock}, {lockAll, unlockAll}}[way]
	m.ok(around[0](m.target))
	m.ok(operation(w))
	m.ok(around[1](m.target))
}

func (m *model) put() {
	index, run := m.run()
	src := m.values(len(run))
	copy(run, src)
	m.access(func(w *mpi.Window[int32]) error {
		defer clear(src) // Put has finished with it.
		return w.Put(src, m.target, index)
	})
}

func (m *model) get() {
	index, run := m.run()
	dst := make([]int32, len(run))
	m.access(func(w *mpi.Window[int32]) error { return w.Get(dst, m.target, index) })
	if m.mine() {
		same(m.kind, run, dst, "Get")
	}
}

// A layout is count elements of a type at an origin, and the indices that those cover, in order.
type layout struct {
	origin, count int
	t             *datatype.Type
	indices       []int
}

// layout draws 12 elements of a slice, among the 60 from start on.
func (m *model) layout(start int) layout {
	word := datatype.Of[int32]()
	l := layout{origin: start, count: 1}
	switch stride := 3 + m.IntN(10); m.IntN(3) {
	case 0:
		l.t = datatype.Vector(4, 3, stride, word)
		for i := range 12 {
			l.indices = append(l.indices, start+i/3*stride+i%3)
		}
	case 1: // It runs backwards, from an origin that may lie outside the slice.
		l.origin, l.count = start+59+40, 4
		l.t = datatype.Resized(0, -4*stride, datatype.Indexed([]int{3}, []int{-42}, word))
		for i := range 12 {
			l.indices = append(l.indices, start+57-i/3*stride+i%3)
		}
	default:
		displs := m.Perm(60)[:12]
		l.t = datatype.Indexed(slices.Repeat([]int{1}, 12), displs, word)
		for _, d := range displs {
			l.indices = append(l.indices, start+d)
		}
	}
	return l
}

func (m *model) putView() {
	src, from, to := m.values(60), m.layout(0), m.layout(m.end-60)
	for i, index := range to.indices {
		m.slices[m.target][index] = src[from.indices[i]]
	}
	m.access(func(w *mpi.Window[int32]) error {
		defer clear(src)
		return w.PutView(datatype.View(src, from.origin, from.count, from.t), m.target, to.origin, to.count, to.t)
	})
}

func (m *model) getView() {
	dst, to, from := m.values(60), m.layout(0), m.layout(m.start)
	want := slices.Clone(dst)
	for i, index := range to.indices {
		want[index] = m.slices[m.target][from.indices[i]]
	}
	m.access(func(w *mpi.Window[int32]) error {
		return w.GetView(datatype.View(dst, to.origin, to.count, to.t), m.target, from.origin, from.count, from.t)
	})
	if m.mine() {
		same(m.kind, want, dst, "GetView")
	}
}

// atomics makes several updates with no flush between them, so that only their order gives the result.
func (m *model) atomics() {
	w, slice := m.window, m.slices[m.target]
	for range 5 {
		index, o, v, choice := m.start+m.IntN(3), modelOps[m.IntN(len(modelOps))], m.values(1+m.IntN(5)), m.IntN(6)
		previous := slice[index]
		operation := func() (int32, error) { return w.Load(m.target, index) }
		switch choice {
		case 0:
			slice[index] = o.apply(previous, v[0])
			operation = func() (int32, error) { return w.FetchOp(v[0], m.target, index, o.op) }
		case 1:
			guess := previous + m.Int32N(2)
			if guess == previous {
				slice[index] = v[0]
			}
			operation = func() (int32, error) { return w.CompareSwap(guess, v[0], m.target, index) }
		case 2, 3, 4:
			for i := range v {
				slice[index+i] = o.apply(slice[index+i], v[i])
			}
			operation = func() (int32, error) { return previous, w.Accumulate(v, m.target, index, o.op) }
		}
		if m.mine() {
			got, err := operation()
			m.ok(err)
			require.Equal(m, previous, got, "the previous value, in operation %d with %v", choice, o.op)
		}
	}
	m.access(func(*mpi.Window[int32]) error { return nil })
}

// checkLongTransfers crosses each size at which transfers are cut or sent another way.
func (k kind) checkLongTransfers() {
	const longest = 1<<17 + 5001
	w := open[int64](k, longest+2)
	for round, n := range []int{4088, 4089, 8175, 8176, longest} {
		k.ok(w.Put(pattern(round*k.size+k.me, n), k.next(), 1))
		k.ok(w.Fence())
		same(k, slices.Concat([]int64{0}, pattern(round*k.size+k.previous(), n), []int64{0}), w.Local()[:n+2], "Put")
		got := make([]int64, n)
		k.ok(w.Get(got, k.next(), 1))
		k.ok(w.Fence())
		same(k, pattern(round*k.size+k.me, n), got, "Get")
	}

	// The type itself is longer than a message.
	const scattered = 20_000
	displs := rand.New(rand.NewPCG(3, 4)).Perm(longest)[:scattered]
	t := datatype.Indexed(slices.Repeat([]int{1}, scattered), displs, datatype.Of[int64]())
	want := slices.Clone(w.Local())
	for i, v := range pattern(100+k.previous(), scattered) {
		want[displs[i]] = v
	}
	k.ok(w.Fence())
	k.ok(w.PutView(mpi.Slice(pattern(100+k.me, scattered)), k.next(), 0, 1, t))
	k.ok(w.Fence())
	same(k, want, w.Local(), "PutView")
	got := make([]int64, scattered)
	k.ok(w.GetView(mpi.Slice(got), k.next(), 0, 1, t))
	k.ok(w.Fence())
	same(k, pattern(100+k.me, scattered), got, "GetView")

	// Within a rank's own slice, as if the source had been copied first.
	copy(want[2:], want[:longest])
	k.ok(w.Put(w.Local()[:longest], k.me, 2))
	k.ok(w.Flush(k.me))
	for i := 99; i >= 0; i-- {
		want[i+1] += want[i]
	}
	k.ok(w.Accumulate(w.Local()[:100], k.me, 1, mpi.Sum))
	k.ok(w.Flush(k.me))
	same(k, want, w.Local(), "overlapping Put and Accumulate")
	k.ok(w.Free())
}
