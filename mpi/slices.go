package mpi

import "github.com/starling-mpi/starling/internal/core"

// BcastSlice returns a copy of the root's s on every rank. Only the root uses s.
//
// It and the other Slices calls are for data whose length the receiver does not know. They are collective, and
// their results are newly allocated and share no memory with the arguments. If one rank has a bad argument, or
// another root or element type than the others, the call fails on all and c stays usable.
func BcastSlice[T any](c *Comm, s []T, root int) ([]T, error) {
	got := received[T]{}
	return got.from(root, c.core().BcastPart(got.sink(), Slice(s), root))
}

// GatherSlices returns the s of every rank on the root, in the order of the ranks, and nil elsewhere. See [BcastSlice].
func GatherSlices[T any](c *Comm, s []T, root int) ([][]T, error) {
	got := received[T]{}
	return got.inOrder(c.core().GatherParts(got.sink(), Slice(s), root))
}

// ScatterSlices returns the root's parts[i] on rank i. Only the root uses parts, which has one for each rank.
// See [BcastSlice].
func ScatterSlices[T any](c *Comm, parts [][]T, root int) ([]T, error) {
	got := received[T]{}
	return got.from(root, c.core().ScatterParts(got.sink(), buffers(parts), root))
}

// AllgatherSlices returns the s of every rank, in the order of the ranks. See [BcastSlice].
func AllgatherSlices[T any](c *Comm, s []T) ([][]T, error) {
	got := received[T]{}
	return got.inOrder(c.core().AllgatherParts(got.sink(), Slice(s)))
}

// AlltoallSlices sends parts[i] to rank i, and returns what each rank has sent to this one. See [BcastSlice].
func AlltoallSlices[T any](c *Comm, parts [][]T) ([][]T, error) {
	got := received[T]{}
	return got.inOrder(c.core().AlltoallParts(got.sink(), buffers(parts)))
}

// ExchangeSlices sends parts[r] to rank r, and returns what has come, by source. Nobody needs to know who
// will send to it, and the cost grows with a rank's partners, not with the size of c. All ranks call it,
// even with nothing to send. An empty part arrives too, and one for ProcNull goes nowhere. See [BcastSlice].
func ExchangeSlices[T any](c *Comm, parts map[int][]T) (map[int][]T, error) {
	got, src := received[T]{}, make(map[int]Buffer, len(parts))
	for to, part := range parts {
		src[to] = Slice(part)
	}
	if err := c.core().ExchangeParts(got.sink(), src); err != nil {
		return nil, err
	}
	return got, nil
}

func buffers[T any](parts [][]T) []Buffer {
	all := make([]Buffer, len(parts))
	for i, part := range parts {
		all[i] = Slice(part)
	}
	return all
}

// received holds a call's parts, by source.
type received[T any] map[int][]T

func (r received[T]) sink() core.Sink {
	return core.Sink{Element: Ptr(new(T)), Make: func(from, count int) Buffer {
		r[from] = make([]T, count)
		return Slice(r[from])
	}}
}

func (r received[T]) from(rank int, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return r[rank], nil
}

func (r received[T]) inOrder(err error) ([][]T, error) {
	if err != nil || len(r) == 0 {
		return nil, err
	}
	parts := make([][]T, len(r))
	for rank, part := range r {
		parts[rank] = part
	}
	return parts, nil
}
