package tuned

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A call is what an algorithm works with: the communicator, the options of the rule that chose it,
// and memory that is reused from call to call.
type call struct {
	*coll.Comm
	options

	children []int
	bounds   []int
	spareBuf []byte
}

func (c *call) end() error {
	c.spareBuf = nil
	return nil
}

// spare returns n bytes of scratch memory, which the next call of spare takes back.
func (c *call) spare(n int) []byte {
	if len(c.spareBuf) < n {
		c.spareBuf = c.Scratch(max(n, 2*len(c.spareBuf)))
	}
	return c.spareBuf[:n]
}

// wrap brings a number between -Size and 2*Size onto the ring of ranks.
func (c *call) wrap(rank int) int {
	switch size := c.Size(); {
	case rank < 0:
		return rank + size
	case rank >= size:
		return rank - size
	}
	return rank
}

// right returns the rank that is steps further round the ring.
func (c *call) right(steps int) int { return c.wrap(c.Rank() + steps) }

func (c *call) left(steps int) int { return c.wrap(c.Rank() - steps) }

// combine sets dst = a op b. After an error it spares the user's function the undefined operands.
func (c *call) combine(k op.Kernel, dst, a, b []byte) {
	if c.Err() == nil {
		k.Combine(dst, a, b)
	}
}

// divide cuts size bytes into a part for each rank, of whole units and as equal as can be, and
// returns their bounds.
func (c *call) divide(size, unit int) []int {
	units := size / unit
	each, longer := units/c.Size(), units%c.Size()
	c.bounds = c.bounds[:0]
	for i := range c.Size() + 1 {
		c.bounds = append(c.bounds, (i*each+min(i, longer))*unit)
	}
	return c.bounds
}

func (c *call) equalBlocks(whole datatype.Buffer) blocks {
	return blocks{whole: whole, each: whole.Count() / c.Size()}
}

// scratchBlocks returns count blocks of size bytes each, in scratch memory.
func (c *call) scratchBlocks(count, size int) blocks {
	return blocks{whole: raw(c.Scratch(count * size)), each: size}
}

// raw is the Buffer of packed bytes.
func raw(data []byte) datatype.Buffer { return datatype.Slice(data) }

// nothing is the payload of a message that is only a signal.
var nothing datatype.Buffer

// same reports whether two slices that are either the same or apart are the same.
func same(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }
