package osctest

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
	rank
	*rand.Rand
	window *mpi.Window[int32]
	slices [][]int32

	origin, target int
	start, end     int // Only this origin uses this part of the target's slice in this round.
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

func checkRandomOperations(r rank) {
	ranks := r.world.Size()
	m := &model{rank: r, Rand: rand.New(rand.NewPCG(1, 2))}
	for i := range ranks {
		m.slices = append(m.slices, make([]int32, ranks*(60+7*i)))
	}
	m.window = open[int32](r, len(m.slices[r.world.Rank()]))
	steps := []func(){m.put, m.get, m.putView, m.getView, m.atomics}
	for round := range 6 {
		for range 60 {
			m.origin, m.target = m.IntN(ranks), m.IntN(ranks)
			share := len(m.slices[m.target]) / ranks
			m.start = (m.origin + round) % ranks * share
			m.end = m.start + share
			steps[m.IntN(len(steps))]()
		}
		r.ok(m.window.Fence())
		same(r, m.slices[r.world.Rank()], m.window.Local(), "the local slice")
		r.ok(m.window.Fence())
	}
	r.ok(m.window.Free())
}

func (m *model) mine() bool { return m.origin == m.world.Rank() }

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
		same(m.rank, run, dst, "Get")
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
		same(m.rank, want, dst, "GetView")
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
