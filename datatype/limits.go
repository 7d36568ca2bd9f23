package datatype

import "math/bits"

const (
	// maxBytes bounds every size, displacement and extent. It leaves room to add a few of them
	// without overflow.
	maxBytes = 1 << 60

	maxDepth  = 1000    // Constructors nest at most this deep.
	maxPacked = 1 << 40 // Pack allocates at most this many bytes.
)

// checked does arithmetic on bytes, and remembers whether a number was beyond ±maxBytes. Such a
// number becomes 0, so that callers can go on and look once at the end.
type checked struct{ overflow bool }

func (c *checked) limit(n int) int {
	if n < -maxBytes || n > maxBytes {
		c.overflow = true
		return 0
	}
	return n
}

func (c *checked) add(a, b int) int { return c.limit(c.limit(a) + c.limit(b)) }

func (c *checked) mul(a, b int) int {
	if hi, lo := bits.Mul64(magnitude(a), magnitude(b)); hi != 0 || lo > maxBytes {
		c.overflow = true
		return 0
	}
	return a * b
}

func magnitude(n int) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}
