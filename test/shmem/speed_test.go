package shmem_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func TestDirectAccessAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	run(t, testfabric.Named("vader")[0], 2, func(p pe) {
		s, signal, two := alloc[int](p, 4), alloc[uint64](p, 1), []int{1, 2}
		require.Zero(p, testing.AllocsPerRun(100, func() {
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
		}))
	})
}

// BenchmarkDirect sets access within a node beside the bare instructions. A PE reaches its own heap
// exactly as it does those of the other PEs of its node.
func BenchmarkDirect(b *testing.B) {
	session, err := mpi.Init()
	require.NoError(b, err)
	defer func() { require.NoError(b, session.Finalize()) }()
	world, err := shmem.Open(session.World())
	require.NoError(b, err)
	const long = 1 << 20 / 8
	s, err := shmem.Alloc[int64](world, long)
	require.NoError(b, err)
	memory, src := s.Local(), pattern(1, long)
	for _, c := range []struct {
		name string
		do   func() error
	}{
		{"store", func() error { memory[0] = src[0]; return nil }},
		{"Put", func() error { return s.Put(src[:1], 0, 0) }},
		{"Get", func() error { return s.Get(src[:1], 0, 0) }},
		{"atomic.Add", func() error { atomic.AddInt64(&memory[0], 1); return nil }},
		{"FetchOp", func() error { return errorOf(shmem.FetchOp(s, 1, 0, 0, mpi.Sum)) }},
		{"FetchOp_Replace", func() error { src[1]++; return errorOf(shmem.FetchOp(s, src[1], 0, 0, mpi.Replace)) }},
		{"FetchOp_BitXor", func() error { return errorOf(shmem.FetchOp(s, 1<<40, 0, 0, mpi.BitXor)) }},
		{"Update", func() error { return shmem.Update(s, 1, 0, 0, mpi.Sum) }},
		{"Quiet", world.Quiet},
		{"copy_1MiB", func() error { copy(memory, src); return nil }},
		{"Put_1MiB", func() error { return s.Put(src, 0, 0) }},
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
