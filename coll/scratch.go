package coll

import (
	"math/bits"
	"sync"

	"github.com/starling-mpi/starling/datatype"
)

// A scratchPool holds a rank's idle scratch memory, in classes that each span a power of two. The
// collector empties a class that goes unused, so one huge call does not pin its memory for good.
type scratchPool [bits.UintSize]sync.Pool

type scratch struct{ bytes []byte }

const (
	minScratch = 64
	// maxRounded is the largest size that is rounded up to the top of its class.
	maxRounded = 1 << 20
)

func scratchClass(n int) int { return bits.Len(uint(max(n, minScratch) - 1)) }

func (p *scratchPool) get(n int) *scratch {
	class := scratchClass(n)
	if s, ok := p[class].Get().(*scratch); ok && len(s.bytes) >= n {
		return s
	}
	if n <= maxRounded {
		n = 1 << class
	}
	return &scratch{make([]byte, n)}
}

func (p *scratchPool) put(s *scratch) { p[scratchClass(len(s.bytes))].Put(s) }

// Scratch lends n bytes of undefined content, aligned for any Go type, until the context's method that
// asked for them returns.
func (c *Comm) Scratch(n int) []byte {
	if n == 0 {
		return nil
	}
	s := c.queue.set.pool.get(n)
	c.held = append(c.held, s)
	return s.bytes[:n:n]
}

// releaseScratch returns all but the first keep buffers to the pool.
func (c *Comm) releaseScratch(keep int) {
	for i := len(c.held) - 1; i >= keep; i-- {
		c.queue.set.pool.put(c.held[i])
		c.held[i], c.held = nil, c.held[:i]
	}
}

// Packed returns the packed stream of src: its own memory if that is contiguous, or else a copy in
// scratch memory.
func (c *Comm) Packed(src datatype.Buffer) []byte {
	if data, ok := src.Bytes(); ok {
		return data
	}
	return c.Clone(src)
}

// Clone returns a copy of the packed stream of src, in scratch memory.
func (c *Comm) Clone(src datatype.Buffer) []byte {
	data := c.Scratch(src.Size())
	datatype.Copy(datatype.Slice(data), src)
	return data
}

// Staging returns a place to build the packed stream of dst: its own memory if that is contiguous,
// or else scratch memory. A Copy to dst completes the job, and costs nothing in the first case.
func (c *Comm) Staging(dst datatype.Buffer) []byte {
	if data, ok := dst.Bytes(); ok {
		return data
	}
	return c.Scratch(dst.Size())
}

// smallCopy is a size up to which datatype.Copy's generality costs more than the copy.
const smallCopy = 1 << 10

// Copy copies src to dst, unless they are the same or the collective has failed.
func (c *Comm) Copy(dst, src datatype.Buffer) {
	to, packedDst := dst.Bytes()
	from, packedSrc := src.Bytes()
	switch {
	case c.err != nil:
	case packedDst && packedSrc && len(from) <= smallCopy:
		if len(to) > 0 && len(from) > 0 && &to[0] != &from[0] {
			copy(to, from)
		}
	case !datatype.Same(dst, src):
		datatype.Copy(dst, src)
	}
}

// Block returns a rank's part of a buffer that divides equally among the ranks.
func (c *Comm) Block(b datatype.Buffer, rank int) datatype.Buffer {
	count := b.Count() / len(c.world)
	return b.Sub(rank*count, count)
}
