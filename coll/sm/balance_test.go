package sm

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomNode returns each rank's view of a segment whose ranks lie unevenly on a few processors, which
// are not numbered consecutively.
func randomNode(random *rand.Rand) (views []*segment) {
	allowed := random.Perm(16)[:1+random.IntN(5)]
	slices.Sort(allowed)
	blocks, used := make([]rankBlock, 2+random.IntN(23)), 1+random.IntN(len(allowed))
	for rank := range blocks {
		blocks[rank].header = new(header)
		blocks[rank].processor.Store(int32(allowed[random.IntN(used)]))
		views = append(views, &segment{rankBlocks: blocks, own: blocks[rank], rank: rank, now: oneCall,
			allowed: allowed, load: make([]int, len(allowed))})
	}
	return views
}

func processorOf(view *segment) int { return int(view.own.processor.Load()) }

// ranksByProcessor lists each processor's ranks, lowest first.
func ranksByProcessor(views []*segment) map[int][]int {
	ranks := map[int][]int{}
	for rank, view := range views {
		ranks[processorOf(view)] = append(ranks[processorOf(view)], rank)
	}
	return ranks
}

// In whatever order the ranks decide, one round evens them out, and then none moves again.
func TestBalancingMovesOnlyTheSurplus(t *testing.T) {
	moves := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		views := randomNode(random)
		allowed, atFirst := views[0].allowed, ranksByProcessor(views)
		fairShare := (len(views) + len(allowed) - 1) / len(allowed)
		for _, rank := range random.Perm(len(views)) {
			here, now := processorOf(views[rank]), ranksByProcessor(views)
			there := views[rank].chooseProcessor(here)
			require.Equal(t, slices.Index(atFirst[here], rank) >= fairShare, there != here, "seed %d: whether rank %d moves", seed, rank)
			if there != here {
				emptiest := slices.MinFunc(allowed, func(a, b int) int { return len(now[a]) - len(now[b]) })
				require.Equal(t, emptiest, there, "seed %d: where rank %d moves", seed, rank)
				views[rank].own.processor.Store(int32(there))
				moves++
			}
		}
		atLast := ranksByProcessor(views)
		for rank, view := range views {
			here := processorOf(view)
			require.LessOrEqual(t, len(atLast[here]), fairShare, "seed %d: ranks on processor %d", seed, here)
			require.Equal(t, here, view.chooseProcessor(here), "seed %d: rank %d moves again", seed, rank)
		}
	}
	require.Positive(t, moves)
}

func TestARankSpinsOnlyWhileAllOnItsProcessorWait(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		views := randomNode(random)
		now, behind := oneCall+step(random.IntN(100)), make([]bool, len(views))
		for rank, view := range views {
			posted := now
			if behind[rank] = random.IntN(4) == 0; behind[rank] {
				posted -= depth // The cell still holds an earlier post.
			}
			view.now = now
			view.own.cells[now.cell()].step.Store(uint64(posted))
		}
		ranks := ranksByProcessor(views)
		for rank, view := range views {
			here := processorOf(view)
			view.chooseProcessor(here)
			spins := !slices.ContainsFunc(ranks[here], func(other int) bool { return other != rank && behind[other] })
			require.Equal(t, spins, view.colocatedWait(), "seed %d: whether rank %d spins", seed, rank)
			outcomes[spins]++
		}
	}
	require.Len(t, outcomes, 2, "some ranks spin, and some yield")
}

func TestARankYieldsUntilItKnowsWhoSharesItsProcessor(t *testing.T) {
	require.False(t, new(segment).colocatedWait())
}
