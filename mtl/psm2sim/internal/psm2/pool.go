package psm2

import "github.com/starling-mpi/starling/internal/sys/sizeclass"

// spares hands out zeroed values.
type spares[T any] struct{ pool sizeclass.Pool[*T] }

func (s *spares[T]) get() *T {
	if v, ok := s.pool.Get(0); ok {
		return v
	}
	return new(T)
}

func (s *spares[T]) put(v *T) {
	var zero T
	*v = zero
	s.pool.Put(0, v)
}

// A bufferPool holds the payloads of eager messages.
type bufferPool struct{ pool sizeclass.Pool[[]byte] }

// clone returns a copy of data.
func (b *bufferPool) clone(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	capacity := sizeclass.Round(len(data))
	buffer, ok := b.pool.Get(capacity)
	if !ok {
		buffer = make([]byte, 0, capacity)
	}
	return append(buffer, data...)
}

func (b *bufferPool) put(buffer []byte) {
	if buffer != nil {
		b.pool.Put(cap(buffer), buffer[:0])
	}
}
