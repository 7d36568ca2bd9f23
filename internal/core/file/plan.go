package file

import (
	"cmp"
	"math"
	"slices"

	"github.com/starling-mpi/starling/mca"
)

var (
	aggregators = mca.Int("io_base_aggregators", 0, "ranks that read and write a file for the others, where views interleave; 0 or -1 is up to 8 on each node").
			Range(-1, math.MaxInt32).Alias("io_ompio_num_aggregators")
	bufferSize = mca.Size("io_base_buffer_size", 2<<20, "bytes of a file that an aggregator reads or writes at a time; best a multiple of the file system's stripe").
			Range(1, 1<<30).Alias("io_ompio_bytes_per_agg")
)

const (
	aggregatorsPerNode = 8
	// A view whose pieces are this long on average gains less from an aggregator than the messages cost.
	longPiece = 64 << 10
)

// stripes deals a file to the aggregators.
type stripes struct {
	size   int
	owners []int // In each round, these ranks own the stripes in turn.
}

// newStripes is given each rank's node. It takes the first rank of every node, then the second, and so on.
func newStripes(nodes []int, count, size int) stripes {
	places, seen := make([]int, len(nodes)), map[int]int{}
	var owners []int
	for rank, node := range nodes {
		if places[rank] = seen[node]; count > 0 || places[rank] < aggregatorsPerNode {
			owners = append(owners, rank)
		}
		seen[node]++
	}
	slices.SortStableFunc(owners, func(a, b int) int { return cmp.Compare(places[a], places[b]) })
	if count > 0 {
		owners = owners[:min(count, len(owners))]
	}
	return stripes{size, owners}
}

// round returns the offset of the first stripe in the round that covers an offset.
func (s stripes) round(offset int) int { return offset - offset%(s.size*len(s.owners)) }

// A plan says how a collective read or write goes.
type plan struct {
	aggregated []bool // These ranks go through the aggregators, and the others act alone.
	start      int    // It is the lowest offset of the former, or finished if there are none.
}

// finished stands for the offset of a stream's next byte, when it has none.
const finished = math.MaxInt

// newPlan aggregates the views that ascend in short pieces, and that interleave with another such view. cheapHoles
// says that the ranks read, and from one cache. Fetching as many bytes again as it needs then costs a rank less than messages.
func newPlan(views []outline, cheapHoles bool) plan {
	p := plan{make([]bool, len(views)), finished}
	var ranks []int
	for rank, v := range views {
		if v.pieces > 0 && v.size/v.pieces < longPiece && (!cheapHoles || v.hi-v.lo > 2*v.size) {
			ranks = append(ranks, rank)
		}
	}
	slices.SortFunc(ranks, func(a, b int) int { return cmp.Or(cmp.Compare(views[a].lo, views[b].lo), a-b) })
	furthest := -1 // Of the views so far, this rank's reaches furthest.
	for _, rank := range ranks {
		if furthest >= 0 && views[rank].lo < views[furthest].hi {
			p.aggregated[rank], p.aggregated[furthest], p.start = true, true, min(p.start, views[furthest].lo)
		}
		if furthest < 0 || views[rank].hi > views[furthest].hi {
			furthest = rank
		}
	}
	return p
}
