package file

import (
	"iter"
	"math/bits"
)

// A bitmap says which bytes of a stripe have been filled. It ends with a word that stays zero.
type bitmap []uint64

func (b *bitmap) reset(size int) {
	*b = sized(b, size/64+2)
	clear(*b)
}

// set marks n bytes, which are at least one.
func (b bitmap) set(at, n int) {
	first, last := uint(at)/64, uint(at+n-1)/64
	head, tail := ^uint64(0)<<(uint(at)%64), ^uint64(0)>>(63-uint(at+n-1)%64)
	if first == last {
		b[first] |= head & tail
		return
	}
	b[first] |= head
	for i := first + 1; i < last; i++ {
		b[i] = ^uint64(0)
	}
	b[last] |= tail
}

// stretches yields the start and the end of each stretch of marked bytes.
func (b bitmap) stretches() iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo := b.find(0, 0); lo >= 0; {
			hi := b.find(lo, ^uint64(0))
			if !yield(lo, hi) {
				return
			}
			lo = b.find(hi, 0)
		}
	}
}

// find returns the first bit from some bit on that differs from those of a word, or -1.
func (b bitmap) find(from int, word uint64) int {
	mask := ^uint64(0) << (from % 64)
	for i := from / 64; i < len(b); i++ {
		if differing := (b[i] ^ word) & mask; differing != 0 {
			return i*64 + bits.TrailingZeros64(differing)
		}
		mask = ^uint64(0)
	}
	return -1
}
