package onesided

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// asMember gives mpi.Init its place in a job of goroutines.
type asMember struct {
	mpi.Option
	member jobenv.Member
}

func (s asMember) Member() jobenv.Member { return s.member }

func TestAFailedJobEndsEveryWait(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	group := inprocess.NewGroup(3, t.Output())
	var ranks, waiting sync.WaitGroup
	waiting.Add(3)
	for rank, member := range jobenv.InProcess(group.Conns()) {
		ranks.Go(func() {
			s, err := mpi.Init(append(mixed.Options(), asMember{member: member})...)
			if !assert.NoError(t, err) {
				return
			}
			w, err := mpi.AllocWindow[int](s.World(), 1)
			assert.NoError(t, err)
			if rank == 0 {
				assert.NoError(t, w.Lock(0))
			}
			assert.NoError(t, w.Fence())
			waiting.Done()
			if rank == 0 {
				waiting.Wait()
				group.Fail(0, errors.New("rank 0 has died"))
			} else {
				ranks.Go(func() { assert.Error(t, w.Lock(0)) })
				ranks.Go(func() { assert.Error(t, w.Fence()) })
			}
			for err == nil {
				_, err = w.Load(0, 0)
			}
			assert.ErrorIs(t, err, mpi.ErrPeerLost)
			assert.ErrorIs(t, w.Free(), mpi.ErrPeerLost)
			assert.ErrorIs(t, s.Finalize(), mpi.ErrPeerLost)
		})
	}
	ranks.Wait()
}

func TestFreeLeavesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
		k := kind{t, world, true}
		cycle := func() [3]int {
			w := open[byte](k, 1<<30) // which costs only what is touched
			k.ok(w.Put([]byte{1}, 1-world.Rank(), 1<<30-1))
			k.ok(w.Free())
			maps, err := os.ReadFile("/proc/self/maps")
			k.ok(err)
			descriptors, err := os.ReadDir("/proc/self/fd")
			k.ok(err)
			counts := [3]int{strings.Count(string(maps), "memfd:"), len(descriptors), runtime.NumGoroutine()}
			k.ok(world.Barrier())
			return counts
		}
		before := cycle()
		const cycles = 40
		for range cycles {
			cycle()
		}
		for i, after := range cycle() { // the engine makes a few of each on first use
			require.Less(t, after, before[i]+cycles/4, []string{"mappings", "descriptors", "goroutines"}[i])
		}
	})
}

func TestDirectAccessAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
		k, one := kind{t, world, true}, []int{1}
		w := open[int](k, 1)
		require.Zero(t, testing.AllocsPerRun(100, func() {
			k.ok(w.Put(one, world.Rank(), 0))
			k.ok(w.Get(one, world.Rank(), 0))
			k.ok(w.Accumulate(one, world.Rank(), 0, mpi.Max))
			k.ok(errorOf(w.FetchOp(1, world.Rank(), 0, mpi.Sum)))
			k.ok(w.Lock(world.Rank()))
			k.ok(w.Unlock(world.Rank()))
		}))
	})
}

// BenchmarkDirect sets access to mapped memory beside the bare instructions. A rank reaches its own
// slice exactly as it does those of the other ranks of its node.
func BenchmarkDirect(b *testing.B) {
	s, err := mpi.Init()
	require.NoError(b, err)
	defer func() { require.NoError(b, s.Finalize()) }()
	const long = 1 << 20 / 8
	w, err := mpi.AllocWindow[int64](s.World(), long)
	require.NoError(b, err)
	memory, src := w.Shared(0), pattern(1, long)
	for _, c := range []struct {
		name string
		do   func() error
	}{
		{"store", func() error { memory[0] = src[0]; return nil }},
		{"Put", func() error { return w.Put(src[:1], 0, 0) }},
		{"Put+Flush", func() error { _ = w.Put(src[:1], 0, 0); return w.Flush(0) }},
		{"atomic.Add", func() error { atomic.AddInt64(&memory[0], 1); return nil }},
		{"FetchOp", func() error { return errorOf(w.FetchOp(1, 0, 0, mpi.Sum)) }},
		{"copy_1MiB", func() error { copy(memory, src); return nil }},
		{"Put_1MiB", func() error { return w.Put(src, 0, 0) }},
		{"Accumulate_1MiB", func() error { return w.Accumulate(src, 0, 0, mpi.Sum) }},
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
