package onesided

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// Between two ranks, osc/pt2pt makes the fence itself. They share a process here, so each can check that a
// Fence has completed the operations at both ends.
func TestAFenceOfTwoRanksCompletesBothEnds(t *testing.T) {
	const n = 20_000
	for _, nodes := range []string{"a,a", "a,b"} {
		// The first half of a window is updated, and the second is what Gets read.
		var memory, fetched [2][]int64
		for rank := range memory {
			memory[rank], fetched[rank] = slices.Concat(make([]int64, n), pattern(rank, n)), make([]int64, n)
		}
		testfabric.Fabric{PML: "ob1", Params: []string{"mpi_pretend_nodes=" + nodes}}.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			k, random := kindOf(t, world, false), rand.New(rand.NewPCG(1, 2))
			w, err := mpi.NewWindow(world, memory[k.me])
			k.ok(err)
			want := [2][]int64{make([]int64, n), make([]int64, n)}
			for round := range 60 {
				var gets [2]int
				for origin := range 2 { // Both ranks draw the same operations, and model all of them.
					target, longest := 1-origin, []int{1, 8, 3000, n / 2}[random.IntN(4)]
					for at, left := 0, random.IntN(3)*300; left > 0 && at+longest <= n; left-- {
						values, accumulate := pattern(round, 1+random.IntN(longest)), random.IntN(4) == 0 != (round%2 == 0)
						for i, v := range values {
							if accumulate {
								v += want[target][at+i]
							}
							want[target][at+i] = v
						}
						if origin == k.me && accumulate {
							k.ok(w.Accumulate(values, target, at, mpi.Sum))
						} else if origin == k.me {
							k.ok(w.Put(values, target, at))
						}
						at += len(values) + random.IntN(10)/9 // Most continue the last.
					}
					if gets[origin] = []int{0, 0, 1, n}[random.IntN(4)]; origin == k.me {
						clear(fetched[origin])
						k.ok(w.Get(fetched[origin][:gets[origin]], target, n))
					}
				}
				k.ok(w.Fence())
				for _, rank := range []int{k.next(), k.me} {
					if rank == k.me || !race.Enabled { // The detector cannot follow an order through mapped memory.
						same(t, want[rank], memory[rank][:n], "the window")
						same(t, pattern(1-rank, gets[rank]), fetched[rank][:gets[rank]], "what was got")
					}
				}
				k.ok(w.Fence())
			}
			k.ok(w.Free())
		})
	}
}

func TestAFenceOfTwoRanksFailsIfTheOtherFinalizes(t *testing.T) {
	testfabric.Named("vader")[0].Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		w := open[int](kindOf(t, world, false), 1)
		if world.Rank() == 1 {
			go func() { _, _ = world.Recv(mpi.Ptr(new(int)), 0, 0) }() // It may yet send, but that ends no Fence.
			return
		}
		err := w.Fence()
		require.ErrorIs(t, err, mpi.ErrPeerLost)
		require.ErrorContains(t, err, "rank 1 has called Finalize, so this wait can never end; a collective needs every rank")
	})
}
