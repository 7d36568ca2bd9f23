package tuned

import (
	"math/bits"

	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/op"
)

// A cube is a hypercube, which fits any number of ranks to an algorithm that needs a power of two. The lowest ranks pair
// up, and one of each pair stands for both. As they are neighbours, the order of operands is kept.
type cube struct {
	size       int // It is the largest power of two within the number of ranks.
	pairs      int
	root       int // The root stands for its pair. In any other pair the even rank does.
	vrank      int // This is the virtual rank in the cube, which the two ranks of a pair share.
	pairedRank int // It is none if this rank is not in a pair.
	inside     bool
}

func (c *call) cube(root int) cube {
	size := 1 << (bits.Len(uint(c.Size())) - 1)
	q := cube{size: size, pairs: c.Size() - size, root: root, pairedRank: none}
	q.vrank = q.vrankOf(c.Rank())
	q.inside = q.rankAt(q.vrank) == c.Rank()
	if q.vrank < q.pairs {
		q.pairedRank = c.Rank() ^ 1
	}
	return q
}

func (q *cube) vrankOf(rank int) int { return max(rank/2, rank-q.pairs) }

// lowest returns the lowest rank that a virtual rank stands for.
func (q *cube) lowest(vrank int) int { return vrank + min(vrank, q.pairs) }

func (q *cube) rankAt(vrank int) int {
	if vrank < q.pairs && vrank == q.root/2 {
		return q.root
	}
	return q.lowest(vrank)
}

// across returns the rank whose virtual rank differs from this one's in the given bit.
func (q *cube) across(bit int) int { return q.rankAt(q.vrank ^ bit) }

// A partial is a reduction under way. It starts as the rank's own operands, and moves to out with the
// first step, so that nothing is copied only to be overwritten.
type partial struct {
	c          *call
	kernel     op.Kernel
	value, out []byte
}

func (p *partial) whole() stream.Span { return stream.Span{Start: 0, End: len(p.value)} }

// recvAndCombine receives a peer's value of a span and combines it with this rank's, the lower rank's on the
// left. It also waits for what was posted before. Afterwards the value is valid only in that span.
func (p *partial) recvAndCombine(s stream.Span, from int) {
	own, out := s.Of(p.value), s.Of(p.out)
	theirs := out
	if same(own, out) {
		theirs = p.c.spare(len(out))
	}
	p.c.Recv(raw(theirs), from)
	if from < p.c.Rank() {
		p.c.combine(p.kernel, out, theirs, own)
	} else {
		p.c.combine(p.kernel, out, own, theirs)
	}
	p.value = p.out
}

// exchangeAndCombine sends one span to a peer, and combines the peer's value of another.
func (p *partial) exchangeAndCombine(keep, give stream.Span, peer int) {
	p.c.Isend(raw(give.Of(p.value)), peer)
	p.recvAndCombine(keep, peer)
}

// fold moves the operands of the ranks outside a cube into it.
func (p *partial) fold(q *cube) {
	switch {
	case !q.inside:
		p.c.Send(raw(p.value), q.pairedRank)
	case q.pairedRank != none:
		p.recvAndCombine(p.whole(), q.pairedRank)
	}
}

// halve is a step of recursive halving: the two ranks across a bit split a span, and each reduces one half.
func (p *partial) halve(q *cube, bit int, s stream.Span) (keep, give stream.Span) {
	keep, give = s.Halves(p.kernel.Unit())
	if q.vrank&bit != 0 {
		keep, give = give, keep
	}
	p.exchangeAndCombine(keep, give, q.across(bit))
	return keep, give
}

// unfold hands a result to the ranks outside a cube.
func (c *call) unfold(q *cube, result []byte) {
	switch {
	case !q.inside:
		c.Recv(raw(result), q.pairedRank)
	case q.pairedRank != none:
		c.Send(raw(result), q.pairedRank)
	}
}
