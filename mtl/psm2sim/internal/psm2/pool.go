package psm2

import "math/bits"

// What is kept for use again, once a flood of messages has passed.
const maxSpares, maxSpareBytes = 4096, 16 << 20

// spares hands out zeroed values.
type spares[T any] []*T

func (s *spares[T]) get() *T {
	n := len(*s)
	if n == 0 {
		return new(T)
	}
	v := (*s)[n-1]
	(*s)[n-1], *s = nil, (*s)[:n-1]
	return v
}

func (s *spares[T]) put(v *T) {
	var zero T
	if *v = zero; len(*s) < maxSpares {
		*s = append(*s, v)
	}
}

// A bufferPool holds the payloads of eager messages. Capacities are powers of two.
type bufferPool struct {
	spare [17][][]byte // by the capacity's exponent
	bytes int
}

func sizeClass(n int) int { return bits.Len(uint(max(n, 64) - 1)) }

// clone returns a copy of data, which is no longer than an eager message.
func (b *bufferPool) clone(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	class := sizeClass(len(data))
	spare := b.spare[class]
	n := len(spare)
	if n == 0 {
		return append(make([]byte, 0, 1<<class), data...)
	}
	buffer := spare[n-1]
	spare[n-1], b.spare[class] = nil, spare[:n-1]
	b.bytes -= cap(buffer)
	return append(buffer, data...)
}

func (b *bufferPool) put(buffer []byte) {
	if buffer != nil && b.bytes+cap(buffer) <= maxSpareBytes {
		class := sizeClass(cap(buffer))
		b.spare[class] = append(b.spare[class], buffer[:0])
		b.bytes += cap(buffer)
	}
}
