package collectives

import (
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// gatedSum adds, but only once gate is closed.
func gatedSum(gate <-chan struct{}) mpi.Op {
	return mpi.NewOp(func(a, b int) int {
		<-gate
		return a + b
	})
}

// checkOvertaking holds an Iallreduce up until later calls have ended, which they never would one at a time.
func checkOvertaking(t *testing.T, world *mpi.Comm, later func()) {
	gate, sum := make(chan struct{}), 1
	held := world.Iallreduce(mpi.Ptr(&sum), mpi.Ptr(&sum), gatedSum(gate))
	defer func() {
		close(gate)
		require.NoError(t, mpi.WaitAll(held))
		require.Equal(t, world.Size(), sum)
	}()
	later()
}

func TestLaterCallsOvertakeOverMessages(t *testing.T) {
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		checkOvertaking(t, world, func() {
			sum := 10
			r := world.Iallreduce(mpi.Ptr(&sum), mpi.Ptr(&sum), mpi.Sum)
			requireUsable(t, world)
			<-r.Done()
			require.NoError(t, mpi.WaitAll(r))
			require.Equal(t, 30, sum)
		})
	}, mpi.WithParam("coll", "tuned"))
}

func TestLaterCallsOvertakeUnderCheck(t *testing.T) {
	setup{}.with("coll", "tuned").with("mpi_check", "1").launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		checkOvertaking(t, world, func() { requireUsable(t, world) })
	})
}

// Neither sm nor han has the neighbour collectives.
func TestCallsOvertakeASerialComponent(t *testing.T) {
	onEveryDataPath(t, []int{4}, func(t *testing.T, world *mpi.Comm) {
		ring, err := world.CreateCart([]int{4}, []bool{true})
		require.NoError(t, err)
		checkOvertaking(t, ring.Comm, func() {
			rank, got := ring.Rank(), make([]int, 2)
			require.NoError(t, ring.NeighborAllgather(mpi.Slice(got), mpi.Ptr(&rank)))
			require.Equal(t, []int{(rank + 3) % 4, (rank + 1) % 4}, got)
		})
	})
}

// A Reduce of 2 MiB on two ranks goes on to tuned, and must not keep the segment from the next call.
func TestSMIsFreeOnceItHasDeclined(t *testing.T) {
	inSharedMemory("").launch(t, 2, func(t *testing.T, world *mpi.Comm, w *observer) {
		gate, ones := make(chan struct{}), slices.Repeat([]int{1}, 1<<18)
		held := world.Ireduce(mpi.Slice(ones), mpi.Slice(ones), gatedSum(gate), 0)
		requireUsable(t, world)
		assert.Equal(t, "sm", barrierComponent(t, world, w))
		close(gate)
		require.NoError(t, mpi.WaitAll(held))
		require.Equal(t, []int{2 - world.Rank()}, slices.Compact(ones))
	})
}

// Each operation waits until all 16 have begun, and nobody waits for a request meanwhile. A viewer of the trace
// can draw such calls only on threads of their own.
func TestSixteenAdvanceAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	s := setup{}.with("coll", "tuned")
	for _, s := range []setup{s, s.with("mpi_trace", path)} {
		s.launch(t, 2, startSixteen)
	}
	threads := regexp.MustCompile(`"Iallreduce","pid":\d+,"tid":\d+`).FindAllString(fixture.Read(t, path), -1)
	require.Len(t, threads, 2*16)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(threads))), 2*16)
}

func startSixteen(t *testing.T, world *mpi.Comm, _ *observer) {
	var begun sync.WaitGroup
	begun.Add(16)
	meet := mpi.NewOp(func(a, b int) int {
		begun.Done()
		begun.Wait()
		return a + b
	})
	sums, requests := make([]int, 16), make([]mpi.Request, 16)
	for i := range sums {
		sums[i] = i + 100*world.Rank()
		requests[i] = world.Iallreduce(mpi.Ptr(&sums[i]), mpi.Ptr(&sums[i]), meet)
	}
	begun.Wait()
	require.NoError(t, mpi.WaitAll(requests...))
	for i, sum := range sums {
		require.Equal(t, 2*i+100, sum)
	}
}

// The tags wrap several times. Rank 0 starts all its calls before the others start any, and they finish them in other orders.
func TestAThousandInFlight(t *testing.T) {
	const calls = 1100
	onEveryDataPath(t, []int{3}, func(t *testing.T, world *mpi.Comm) {
		c, rank, before := dup(t, world), world.Rank(), runtime.NumGoroutine()
		if rank > 0 {
			require.NoError(t, world.Barrier())
		}
		got, want, requests := make([]int, calls), make([]int, calls), make([]mpi.Request, calls)
		for i := range got {
			switch got[i] = i + rank; i % 5 {
			case 0, 1:
				requests[i], want[i] = c.Iallreduce(mpi.Ptr(&got[i]), mpi.Ptr(&got[i]), mpi.Sum), 3*i+3
			case 2:
				requests[i], want[i] = c.Ibcast(mpi.Ptr(&got[i]), i%3), i+i%3
			default:
				requests[i], want[i] = c.Iscan(mpi.Ptr(&got[i]), mpi.Ptr(&got[i]), mpi.Sum), (rank+1)*i+rank*(rank+1)/2
			}
		}
		assert.Less(t, runtime.NumGoroutine()-before, calls/4)
		switch rank {
		case 0:
			require.NoError(t, world.Barrier())
		case 1:
			slices.Reverse(requests)
		}
		require.NoError(t, c.Free())
		require.NoError(t, mpi.WaitAll(requests...))
		require.Equal(t, want, got)
	})
}

// A short call in shared memory starts on its caller's goroutine. It must end however the program goes on.
func TestSMShortCallsEndInEveryWay(t *testing.T) {
	inBothForms(t, inSharedMemory(""), 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		require.NoError(t, world.Barrier())
		ways := []func(mpi.Request){
			func(mpi.Request) {},
			func(r mpi.Request) { <-r.Done() },
			func(r mpi.Request) { _, _, err := mpi.WaitAny(r); require.NoError(t, err) },
			func(r mpi.Request) {
				for !r.Test() {
				}
			},
		}
		for i := range 192 {
			root, got := i%3, i+world.Rank()
			want := got
			var r mpi.Request
			switch buf := mpi.Ptr(&got); i / 3 % 4 {
			case 0:
				r, want = world.Iallreduce(buf, buf, mpi.Sum), 3*i+3
			case 1:
				r, want = world.Ibcast(buf, root), i+root
			case 2:
				if r = world.Ireduce(buf, buf, mpi.Sum, root); world.Rank() == root {
					want = 3*i + 3
				}
			default:
				r = world.Ibarrier()
			}
			if i >= 144 {
				requireUsable(t, world)
			}
			ways[(i/12+world.Rank())%len(ways)](r)
			require.NoError(t, mpi.WaitAll(r))
			require.Equal(t, want, got)
		}
	})
}

// Rank 0 fails in its second call while its first is still running. The others must not wait for its part in that.
func TestPanicEndsEarlierCallsInFlight(t *testing.T) {
	setup{}.with("coll", "tuned").with("coll_base_mismatch_grace", "1h").launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		c, word := dup(t, world), mpi.Ptr(new(int))
		first := c.Ibcast(mpi.Ptr(new(int)), 1-c.Rank()) // Each rank takes the other for the root.
		second := c.Iallreduce(word, word, faultySum(c, badOperand))
		requireRevoked(t, mpi.WaitAll(first), "bad operand")
		if err := mpi.WaitAll(second); c.Rank() == 0 {
			requireRevoked(t, err, "bad operand")
		}
		requireUsable(t, world)
	})
}

// Wait runs the call itself, unless a worker is sooner. The rank must outlive that goroutine.
func TestOperationEndsTheGoroutineThatWaits(t *testing.T) {
	setup{}.launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		for range 10 {
			c, word := dup(t, world), mpi.Ptr(new(int))
			var waiter sync.WaitGroup
			waiter.Go(func() { _, _ = c.Iallreduce(word, word, faultySum(c, runtime.Goexit)).Wait() })
			waiter.Wait()
			requireRevoked(t, c.Barrier(), "runtime.Goexit")
		}
		requireUsable(t, world)
	})
}

// One call among many in flight panics. Each other must give the right sum or that cause, and then leave its buffer alone.
func TestPanicAmongManyInFlight(t *testing.T) {
	onEveryDataPath(t, []int{4}, func(t *testing.T, world *mpi.Comm) {
		for _, faulty := range []int{0, 9, 45} {
			c, sums, requests := dup(t, world), make([][]int, 60), make([]mpi.Request, 60)
			for i := range sums {
				sums[i] = slices.Repeat([]int{i}, []int{1, 100, 9000}[i%3])
				switch buf := mpi.Slice(sums[i]); {
				case i == faulty:
					requests[i] = c.Iallreduce(buf, buf, faultySum(c, badOperand))
				case i%2 == 0:
					requests[i] = c.Iallreduce(buf, buf, mpi.Sum)
				default:
					requests[i] = c.Iscan(buf, buf, mpi.Sum)
				}
			}
			for _, i := range rand.New(rand.NewPCG(uint64(faulty), uint64(c.Rank()))).Perm(len(sums)) {
				if err := mpi.WaitAll(requests[i]); err != nil {
					requireRevoked(t, err, "bad operand")
				} else if i != faulty {
					require.Equal(t, []int{i * []int{c.Size(), c.Rank() + 1}[i%2]}, slices.Compact(sums[i]))
				}
				clear(sums[i]) // The race detector then sees any later use.
			}
			requireRevoked(t, c.Barrier(), "bad operand")
			require.NoError(t, c.Free())
		}
		requireUsable(t, world)
	})
}
