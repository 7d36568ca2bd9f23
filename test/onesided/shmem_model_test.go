package onesided

import (
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

type celsius float32

// A step is one PE's access to a part of some PE's memory that no other touches in that round.
type step[T shmem.Word] struct {
	pe     pe // Embedded, it would have the compiler wrap all methods of testing.T for each T.
	random *rand.Rand
	mine   bool // The other PEs only keep their models up to date.
	sym    shmem.Sym[T]
	target int
	model  []T
}

// checkRandomOperations has every PE play all PEs' steps on plain slices, and its own on the heap too.
func checkRandomOperations[T shmem.Word](p pe) {
	const part, stepsPerRound = 40, 12
	rounds := testenv.Pick(3, 20)
	random := rand.New(rand.NewPCG(6, uint64(rounds)))
	s := alloc[T](p, part*p.size)
	model := make([][]T, p.size)
	for target := range model {
		model[target] = make([]T, part*p.size)
	}
	for round := range rounds {
		for i := range stepsPerRound * p.size {
			origin, target := i%p.size, random.IntN(p.size)
			start := (origin + round) % p.size * part
			st := step[T]{p, random, origin == p.me, s.Sub(start, part), target, model[target][start:][:part]}
			[]func(){st.put, st.get, st.update}[random.IntN(3)]()
		}
		p.ok(p.world.Barrier())
		same(p, model[p.me], s.Local(), "Local")
		for target := range model {
			if shared := s.Shared(target); shared != nil {
				same(p, model[target], shared, "Shared")
			}
		}
		p.ok(p.world.Sync())
	}
	p.ok(s.Free())
}

func (s step[T]) value() T { return T(s.random.IntN(9)) }

// access picks some elements, and which of the three forms of transfer reaches them.
func (s step[T]) access() (form, index, stride, n int) {
	form, index, stride = s.random.IntN(3), s.random.IntN(len(s.model)), 1
	if form == 2 {
		stride += s.random.IntN(12)
	}
	return form, index, stride, s.random.IntN((len(s.model)-1-index)/stride + 2)
}

func (s step[T]) put() {
	form, index, stride, n := s.access()
	src := make([]T, n)
	for i := range src {
		src[i] = s.value()
		s.model[index+i*stride] = src[i]
	}
	if !s.mine {
		return
	}
	s.pe.ok(s.pe.world.Fence())
	switch form {
	case 0:
		s.pe.ok(s.sym.Put(src, s.target, index))
	case 1:
		s.pe.ok(s.sym.PutNBI(src, s.target, index))
		s.pe.ok(s.pe.world.Quiet())
	case 2:
		s.pe.ok(s.sym.PutStrided(src, s.target, index, stride))
	}
	clear(src)
}

func (s step[T]) get() {
	form, index, stride, n := s.access()
	if !s.mine {
		return
	}
	want, got := make([]T, n), slices.Repeat([]T{99}, n)
	for i := range want {
		want[i] = s.model[index+i*stride]
	}
	s.pe.ok(s.pe.world.Quiet())
	switch form {
	case 0:
		s.pe.ok(s.sym.Get(got, s.target, index))
	case 1:
		s.pe.ok(s.sym.GetNBI(got, s.target, index))
		s.pe.ok(s.pe.world.Quiet())
	case 2:
		s.pe.ok(s.sym.GetStrided(got, s.target, index, stride))
	}
	same(s.pe, want, got, "Get")
}

// operation picks an Op that applies to T, and returns what it makes of a and b.
func (s step[T]) operation(a, b T) (mpi.Op, T) {
	ops, results := []mpi.Op{mpi.Sum, mpi.Prod, mpi.Min, mpi.Max, mpi.Replace}, []T{a + b, a * b, min(a, b), max(a, b), b}
	if isInteger := T(1)/2 == 0; isInteger {
		x, y := int64(a), int64(b)
		ops, results = append(ops, mpi.BitAnd, mpi.BitOr, mpi.BitXor), append(results, T(x&y), T(x|y), T(x^y))
	}
	i := s.random.IntN(len(ops))
	return ops[i], results[i]
}

func (s step[T]) update() {
	index, v := s.random.IntN(len(s.model)), s.value()
	old := s.model[index]
	op, next := s.operation(old, v)
	forms := []struct {
		next T
		call func() (T, error)
	}{
		{next, func() (T, error) { return old, shmem.Update(s.sym, v, s.target, index, op) }},
		{next, func() (T, error) { return shmem.FetchOp(s.sym, v, s.target, index, op) }},
		{old, func() (T, error) { return shmem.Load(s.sym, s.target, index) }},
		{v, func() (T, error) { return shmem.CompareSwap(s.sym, old, v, s.target, index) }},
		{old, func() (T, error) { return shmem.CompareSwap(s.sym, old+1, v, s.target, index) }},
	}
	form := forms[s.random.IntN(len(forms))]
	s.model[index] = form.next
	if s.mine {
		s.pe.ok(s.pe.world.Fence())
		previous, err := form.call()
		s.pe.ok(err)
		require.Equal(s.pe, old, previous)
	}
}

func checkLongTransfers(p pe) {
	const n = 150_000
	s := alloc[int64](p, 2*n)
	got := make([]int64, n)
	p.ok(s.PutStrided(pattern(p.me, n), p.next(), 1, 2))
	p.ok(p.world.Quiet())
	p.ok(s.GetStrided(got, p.next(), 1, 2))
	same(p, pattern(p.me, n), got, "GetStrided")
	p.ok(s.GetStrided(got, p.next(), 0, 2))
	same(p, make([]int64, n), got, "the gaps")

	p.ok(s.PutNBI(pattern(p.me, n), p.next(), n))
	p.ok(p.world.Barrier())
	same(p, pattern(p.previous(), n), s.Local()[n:], "PutNBI")
	p.ok(s.Get(got, p.next(), n))
	same(p, pattern(p.me, n), got, "Get")
	p.ok(s.Free())
}

func checkStructs(p pe) {
	type padded struct {
		Flag  bool
		Value float64
		Tail  [3]byte
	}
	of := func(pe int) padded { return padded{true, float64(pe), [3]byte{1, 2, byte(pe)}} }
	s := alloc[padded](p, 1+p.size)
	p.ok(s.PutStrided([]padded{of(p.me), of(p.me)}, p.next(), 0, 2))
	p.ok(p.world.Barrier())
	same(p, []padded{of(p.previous()), {}, of(p.previous())}, s.Local()[:3], "PutStrided")
	_, err := shmem.Collect(p.world.Team, s.Sub(1, p.size), s.Sub(0, 1))
	p.ok(err)
	for i, got := range s.Local()[1:] {
		require.Equal(p, of((i+p.size-1)%p.size), got)
	}
	p.ok(s.Free())
}
