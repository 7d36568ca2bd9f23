package sm

import (
	"math"

	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
)

const (
	// A segment's data areas take about this much when all are in use, with fragments within these bounds.
	segmentBudget      = 16 << 20
	maxDefaultFragment = 256 << 10
	minDefaultFragment = 16 << 10

	defaultGroup = 16

	// Reading this many bytes takes about as long as one more step, if the ranks have their own
	// cores, and if each must be scheduled again.
	stepCost               = 8 << 10
	oversubscribedStepCost = 64 << 10

	// With more ranks than this, a fragment divided among them holds too little to be worth a step.
	maxDividers = 64

	// Beyond this, a reduction from one rank to another does better with the PML's single copies.
	longestPair = 1 << 20
	// Beyond this, halving the sums of two ranks is worth twice the steps.
	longestSwapped = 64 << 10

	// A user's function takes about this many times as long as a built-in operation.
	userOpCost = 16

	// The segment stays faster than the PML for blocks this many times as long between just two ranks, and among
	// ranks that share cores, which would each have to be scheduled again for the PML's handshakes.
	pairAdvantage = 4

	// Ranks with their own cores overlap best if a stream has several pieces. A shorter piece does not
	// pay for its step, and a longer one leaves the cache.
	piecesPerStream = 4
	minPiece        = 8 << 10
	maxPiece        = 64 << 10
)

// An algorithm is a way to run a collective in the segment.
type algorithm string

const (
	declined algorithm = ""
	flat     algorithm = "flat"     // All post, and each reads what it needs.
	pair     algorithm = "pair"     // Two ranks reduce as in flat, but without a tree.
	swapped  algorithm = "swapped"  // Two ranks swap their data through the exchange slots.
	halves   algorithm = "halves"   // Two ranks reduce half each, through the exchange slots.
	grouped  algorithm = "grouped"  // Leaders read their groups, and all read the leaders.
	split    algorithm = "split"    // Each rank reduces a share, and posts that.
	subtrees algorithm = "subtrees" // Each rank of a scan posts the total of a subtree.
	pipeline algorithm = "pipeline" // The root posts ahead of its readers.
)

// A plan chooses algorithms, from values that all ranks of a communicator share.
type plan struct {
	ranks          int
	oversubscribed bool
	fragment       int // A rank posts at most this many bytes in one step.
	group          int
	stepCost       int
	pairLimit      int
	shortLimit     int // A call whose blocks are no longer takes one step, in the cells. It is negative if none does.
	tableLimit     int // A longer block of a table travels as a message.
}

func newPlan(ranks int, oversubscription job.Oversubscription, params *mca.Params) plan {
	p := plan{ranks: ranks, oversubscribed: oversubscription != job.Alone, fragment: fragmentSize.In(params),
		group: groupSize.In(params), stepCost: stepCost, pairLimit: pairLimit.In(params)}
	if p.fragment == 0 {
		p.fragment = min(max(segmentBudget/fragmentsPerDataArea/ranks, minDefaultFragment), maxDefaultFragment)
	}
	p.fragment = shm.RoundUp(p.fragment, cpu.LineSize)
	switch {
	case p.group == 0 && p.oversubscribed:
		p.group = math.MaxInt // A second step would cost every rank a context switch.
	case p.group == 0:
		p.group = defaultGroup
	}
	if p.oversubscribed {
		p.stepCost = oversubscribedStepCost
	}
	if p.oversubscribed || ranks == 2 {
		p.pairLimit = min(p.pairLimit, math.MaxInt/pairAdvantage) * pairAdvantage
	}
	if p.shortLimit = min(inlineSize, p.fragment, p.pairLimit, p.stepCost/ranks); ranks > p.group {
		p.shortLimit = -1
	}
	p.tableLimit = min(p.pairLimit, (p.fragment-entriesSize(ranks))/max(ranks-1, 1))
	return p
}

func (p *plan) barrier() algorithm {
	if p.ranks > p.group {
		return grouped
	}
	return flat
}

// forPair declines a long block that has a single reader. The segment would copy it twice, while the
// PML can copy it once where that is faster.
func (p *plan) forPair(size int, otherwise algorithm) algorithm {
	if size > p.pairLimit {
		return declined
	}
	return otherwise
}

func (p *plan) bcast(size int) algorithm {
	if p.ranks == 2 {
		return p.forPair(size, pipeline)
	}
	return pipeline
}

func (p *plan) scatter(block int) algorithm {
	if !p.canDivide(block) {
		return declined
	}
	return p.forPair(block, flat)
}

// canDivide reports whether a block for each rank fits in one post, or else in steps that are worth their cost.
func (p *plan) canDivide(block int) bool {
	share := p.fragment / p.ranks
	return block <= share || p.ranks <= maxDividers && share > 0
}

func (p *plan) allgather(block int) algorithm {
	if p.ranks == 2 && block > inlineSize {
		return p.forPair(block, swapped)
	}
	return flat
}

func (p *plan) allgatherv(longest int) algorithm {
	if p.ranks == 2 {
		return p.forPair(longest, flat)
	}
	return flat
}

func (p *plan) alltoall(block int) algorithm {
	if p.ranks == 2 && block > inlineSize {
		return p.forPair(block, swapped)
	}
	if !p.canDivide(block) {
		return declined
	}
	return p.forPair(block, flat)
}

// table declines where a fragment has no room for a table, or too little for each block.
func (p *plan) table() algorithm {
	if p.ranks > maxDividers || entriesSize(p.ranks) > p.fragment {
		return declined
	}
	return flat
}

func (p *plan) alltoallv() algorithm {
	if p.ranks == 2 {
		return swapped
	}
	return p.table()
}

func (p *plan) reduction(size int, k op.Kernel, root int) algorithm {
	unit, work := k.Unit(), size
	if k.IsUser() && size > inlineSize {
		work *= userOpCost
	}
	canGroup := p.ranks > p.group && size <= p.fragment
	switch {
	case size == 0:
		return p.barrier()
	case unit > p.fragment:
		return declined
	case p.ranks == 2:
		return reductionOfTwo(size, work, root)
	case canGroup && size*p.group <= p.stepCost:
		return grouped
	case p.ranks <= maxDividers && unit*p.ranks <= p.fragment && work > p.stepCost/p.ranks:
		return split
	case size <= p.stepCost/p.ranks:
		return flat
	case canGroup:
		return grouped
	case unit*maxDividers <= p.fragment:
		return split
	}
	return declined
}

func (p *plan) reduceScatter(longest, unit int) algorithm {
	switch {
	case longest == 0:
		return flat
	case unit*(p.ranks-1) > p.fragment || !p.canDivide(longest):
		return declined
	case p.ranks == 2 && longest > inlineSize:
		return swapped
	}
	return flat
}

func reductionOfTwo(size, work, root int) algorithm {
	switch {
	case root != everyone && size > longestPair:
		return declined
	case root != everyone || size <= inlineSize:
		return pair
	case work <= longestSwapped:
		return swapped
	}
	return halves
}

func (p *plan) scan(size, unit int) algorithm {
	switch {
	case size > 0 && unit > p.fragment, p.ranks == 2 && size > longestPair:
		return declined
	case p.ranks == 2, p.ranks <= p.group && size <= p.stepCost/p.ranks:
		return flat
	}
	return subtrees
}

// pieces cuts a stream that is not empty into the posts of an exchange. They are of one size, since a short
// one would leave most of its slot in the wrong cache.
func (p *plan) pieces(size, unit int) stream.Parts {
	piece := p.piece(size, unit)
	return stream.Divide(size, (size+piece-1)/piece, unit)
}

// piece returns how much of a stream goes into one step, in whole units.
func (p *plan) piece(size, unit int) int {
	piece := p.fragment
	switch {
	case size <= min(minPiece, piece):
		return size
	case !p.oversubscribed:
		piece = min(piece, max(min(shm.RoundUp(size/piecesPerStream, minPiece), maxPiece), unit))
	}
	return piece - piece%unit
}
