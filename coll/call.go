package coll

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A Call holds the arguments of a collective, as the user gave them. They have been checked, and
// those that this rank does not use are zero. Buffers may overlap in any way.
type Call struct {
	Kind Kind
	Name string // This is the name of the function that the user called.
	Root int

	Dst, Src   datatype.Buffer   // Bcast has only Dst.
	Dsts, Srcs []datatype.Buffer // A v form has these in their place, one for each rank.

	Op     op.Op
	Kernel op.Kernel
	Counts []int // ReduceScatter gives each rank this many elements of Src; nil means equal parts.

	Topology *Topology // A neighbour collective has a block of Dst, or one of Dsts, for each source, and so on.
}

// A Topology lists a rank's neighbours. A negative rank stands for none, and its blocks are left alone.
type Topology struct {
	Sources, Dests []int
	Paired         bool // The neighbours are those of a grid, in pairs of lower and upper.
}

// A stage turns a Call into the arguments that components are promised: it copies what overlaps, and
// packs the operands of reductions. Its slices are reused from call to call.
type stage struct {
	bounds     []int
	dsts, srcs []datatype.Buffer
	from, to   []int
	spans      spanIndex
}

func (s *stage) run(c *Comm, call *Call) error {
	dst, src := call.Dst, call.Src
	switch call.Kind {
	case Barrier:
		return c.Barrier()
	case Bcast:
		return c.Bcast(dst, call.Root)
	case Gather:
		return c.Gather(dst, gatherSource(c, dst, src), call.Root)
	case Gatherv:
		return c.Gatherv(call.Dsts, gathervSource(c, call.Dsts, src), call.Root)
	case Allgather:
		return c.Allgather(dst, gatherSource(c, dst, src))
	case Allgatherv:
		return c.Allgatherv(call.Dsts, gathervSource(c, call.Dsts, src))
	case Scatter:
		if collides(c, src, dst) {
			return via(c, dst, func(dst datatype.Buffer) error { return c.Scatter(dst, src, call.Root) })
		}
		return c.Scatter(dst, src, call.Root)
	case Scatterv:
		if collidesWithAny(c, call.Srcs, dst) {
			return via(c, dst, func(dst datatype.Buffer) error { return c.Scatterv(dst, call.Srcs, call.Root) })
		}
		return c.Scatterv(dst, call.Srcs, call.Root)
	case Alltoall:
		if datatype.Overlap(dst, src) && !datatype.Same(dst, src) {
			src = datatype.Slice(c.Clone(src))
		}
		return c.Alltoall(dst, src)
	case Alltoallv:
		return s.alltoallv(c, call.Dsts, call.Srcs)
	case ReduceScatter:
		return s.reduceScatter(c, call)
	case NeighborAllgather, NeighborAlltoall, NeighborAlltoallv:
		return s.neighbors(c, call)
	}
	return reduce(c, call)
}

// collides reports whether part overlaps whole, other than by being this rank's block of it.
func collides(c *Comm, whole, part datatype.Buffer) bool {
	return datatype.Overlap(whole, part) && !datatype.Same(c.Block(whole, c.Rank()), part)
}

func collidesWithAny(c *Comm, blocks []datatype.Buffer, part datatype.Buffer) bool {
	if len(blocks) == 0 || datatype.Same(blocks[c.Rank()], part) {
		return false
	}
	for _, block := range blocks {
		if datatype.Overlap(block, part) {
			return true
		}
	}
	return false
}

func gatherSource(c *Comm, dst, src datatype.Buffer) datatype.Buffer {
	if collides(c, dst, src) {
		return datatype.Slice(c.Clone(src))
	}
	return src
}

func gathervSource(c *Comm, dst []datatype.Buffer, src datatype.Buffer) datatype.Buffer {
	if collidesWithAny(c, dst, src) {
		return datatype.Slice(c.Clone(src))
	}
	return src
}

// via has fill write to scratch memory, and copies that to dst. It resolves an overlap where dst is
// the smaller buffer.
func via(c *Comm, dst datatype.Buffer, fill func(datatype.Buffer) error) error {
	result := datatype.Slice(c.Scratch(dst.Size()))
	err := fill(result)
	c.Copy(dst, result)
	return err
}

func (s *stage) alltoallv(c *Comm, dst, src []datatype.Buffer) error {
	s.spans.build(dst)
	s.srcs = append(s.srcs[:0], src...)
	for i, block := range src {
		if s.spans.meets(block) && !datatype.Same(dst[i], block) {
			s.srcs[i] = datatype.Slice(c.Clone(block))
		}
	}
	err := c.Alltoallv(dst, s.srcs)
	clear(s.srcs)
	return err
}

func (s *stage) neighbors(c *Comm, call *Call) error {
	t := call.Topology
	s.dsts, s.from, s.srcs, s.to = s.dsts[:0], s.from[:0], s.srcs[:0], s.to[:0]
	for i := range t.Sources {
		if t.Paired { // A rank that is both neighbours of a pair sends first to its lower, which is our upper.
			i ^= 1
		}
		if t.Sources[i] >= 0 {
			s.dsts, s.from = append(s.dsts, nthBlock(call.Dst, call.Dsts, i, len(t.Sources))), append(s.from, t.Sources[i])
		}
	}
	s.spans.build(s.dsts)
	for i, rank := range t.Dests {
		if rank < 0 {
			continue
		}
		block := call.Src
		if call.Kind != NeighborAllgather {
			block = nthBlock(call.Src, call.Srcs, i, len(t.Dests))
		}
		if s.spans.meets(block) {
			block = datatype.Slice(c.Clone(block))
		}
		s.srcs, s.to = append(s.srcs, block), append(s.to, rank)
	}
	err := c.dispatch(call.Kind, func(x Context) error { return x.(NeighborExchanger).NeighborExchange(s.dsts, s.from, s.srcs, s.to) })
	clear(s.dsts)
	clear(s.srcs)
	return err
}

// nthBlock returns one of n blocks, which are listed or else are equal parts of whole.
func nthBlock(whole datatype.Buffer, list []datatype.Buffer, i, n int) datatype.Buffer {
	if list != nil {
		return list[i]
	}
	count := whole.Count() / n
	return whole.Sub(i*count, count)
}

// reduce runs the reductions whose result is as large as their operands.
func reduce(c *Comm, call *Call) error {
	dst, packedDst := call.Dst.Bytes()
	src, packedSrc := call.Src.Bytes()
	switch {
	case !packedDst:
		src = c.Clone(call.Src)
		dst = src
	case !packedSrc || datatype.Overlap(call.Dst, call.Src) && &dst[0] != &src[0]:
		src = c.Clone(call.Src)
	}

	var err error
	switch call.Kind {
	case Allreduce:
		err = c.Allreduce(dst, src, call.Kernel)
	case Reduce:
		err = c.Reduce(dst, src, call.Kernel, call.Root)
	case Scan:
		err = c.Scan(dst, src, call.Kernel)
	default:
		err = c.Exscan(dst, src, call.Kernel)
	}
	if !packedDst {
		c.Copy(call.Dst, datatype.Slice(dst))
	}
	return err
}

func (s *stage) reduceScatter(c *Comm, call *Call) error {
	s.bounds = append(s.bounds[:0], 0)
	for i := range c.Size() {
		size := call.Dst.Size()
		if call.Counts != nil {
			size = call.Counts[i] * call.Src.Type().Size()
		}
		s.bounds = append(s.bounds, s.bounds[i]+size)
	}
	src := c.Packed(call.Src)
	own := datatype.Slice(src[s.bounds[c.Rank()]:s.bounds[c.Rank()+1]])
	dst, packed := call.Dst.Bytes()
	if !packed || datatype.Overlap(call.Dst, datatype.Slice(src)) && !datatype.Same(call.Dst, own) {
		dst = c.Scratch(call.Dst.Size())
	}
	err := c.ReduceScatter(dst, src, s.bounds, call.Kernel)
	c.Copy(call.Dst, datatype.Slice(dst))
	return err
}
