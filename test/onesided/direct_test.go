package onesided

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func TestDirectAccessAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
		k, p, one, two := kindOf(t, world, true), openPE(t, world), []int{1}, []int{1, 2}
		w := open[int](k, 1)
		require.Zero(t, testing.AllocsPerRun(100, func() {
			k.ok(w.Put(one, k.me, 0))
			k.ok(w.Get(one, k.me, 0))
			k.ok(w.Accumulate(one, k.me, 0, mpi.Max))
			k.ok(errorOf(w.FetchOp(1, k.me, 0, mpi.Sum)))
			k.ok(w.Lock(k.me))
			k.ok(w.Unlock(k.me))
		}), "in a window")

		s, signal := alloc[int](p, 4), alloc[uint64](p, 1)
		require.Zero(t, testing.AllocsPerRun(100, func() {
			p.ok(s.Put(two[:1], p.next(), 0))
			p.ok(s.Sub(1, 2).Get(two, p.next(), 0))
			p.ok(s.PutStrided(two, p.next(), 0, 2))
			p.ok(s.PutSignal(two, p.next(), 0, signal, 1, mpi.Sum))
			p.ok(errorOf(shmem.FetchOp(s, 1, p.next(), 0, mpi.Sum)))
			p.ok(shmem.Update(s, 1, p.next(), 0, mpi.Max))
			p.ok(errorOf(shmem.WaitUntil(p.Context(), signal, 0, always)))
			p.ok(p.world.Quiet())
			p.ok(p.world.Barrier())
			p.ok(shmem.Reduce(p.world.Team, s, s, mpi.Sum))
		}), "in the symmetric heap")
		p.ok(p.world.Close())
	})
}

// BenchmarkDirect sets access to mapped memory beside the bare instructions. A rank reaches its own
// window and heap exactly as it does those of the other ranks of its node.
func BenchmarkDirect(b *testing.B) {
	session, err := mpi.Init()
	require.NoError(b, err)
	defer func() { require.NoError(b, session.Finalize()) }()
	const long = 1 << 20 / 8
	w, err := mpi.AllocWindow[int64](session.World(), long)
	require.NoError(b, err)
	world, err := shmem.Open(session.World())
	require.NoError(b, err)
	s, err := shmem.Alloc[int64](world, long)
	require.NoError(b, err)
	memory, src := w.Shared(0), pattern(1, long)
	for _, c := range []struct {
		name string
		do   func() error
	}{
		{"bare/store", func() error { memory[0] = src[0]; return nil }},
		{"bare/atomic.Add", func() error { atomic.AddInt64(&memory[0], 1); return nil }},
		{"bare/copy_1MiB", func() error { copy(memory, src); return nil }},

		{"Window/Put", func() error { return w.Put(src[:1], 0, 0) }},
		{"Window/Put+Flush", func() error { _ = w.Put(src[:1], 0, 0); return w.Flush(0) }},
		{"Window/FetchOp", func() error { return errorOf(w.FetchOp(1, 0, 0, mpi.Sum)) }},
		{"Window/Put_1MiB", func() error { return w.Put(src, 0, 0) }},
		{"Window/Accumulate_1MiB", func() error { return w.Accumulate(src, 0, 0, mpi.Sum) }},

		{"shmem/Put", func() error { return s.Put(src[:1], 0, 0) }},
		{"shmem/Get", func() error { return s.Get(src[:1], 0, 0) }},
		{"shmem/FetchOp", func() error { return errorOf(shmem.FetchOp(s, 1, 0, 0, mpi.Sum)) }},
		{"shmem/FetchOp_Replace", func() error { src[1]++; return errorOf(shmem.FetchOp(s, src[1], 0, 0, mpi.Replace)) }},
		{"shmem/FetchOp_BitXor", func() error { return errorOf(shmem.FetchOp(s, 1<<40, 0, 0, mpi.BitXor)) }},
		{"shmem/Update", func() error { return shmem.Update(s, 1, 0, 0, mpi.Sum) }},
		{"shmem/Quiet", world.Quiet},
		{"shmem/Put_1MiB", func() error { return s.Put(src, 0, 0) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.do(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
