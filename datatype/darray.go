package datatype

import (
	"fmt"
	"slices"
)

// Darray is the part of an array that one rank of a row-major grid holds. blocks[d] is 0 for one block a rank
// in dimension d, or else the length of the blocks that are dealt out in turn. order is the array's. As for
// [Subarray], the lower bound is 0 and the extent is the whole array's.
func Darray(sizes, blocks, grid []int, rank int, order Order, elem *Type) *Type {
	switch {
	case len(sizes) != len(blocks) || len(sizes) != len(grid):
		return failed("Darray: %d sizes, %d blocks and a grid of %d dimensions; give one of each for every dimension",
			len(sizes), len(blocks), len(grid))
	case len(sizes) == 0:
		return failed("Darray: the array has no dimensions")
	case order != RowMajor && order != ColumnMajor:
		return failed("Darray: order %d is neither RowMajor nor ColumnMajor", order)
	case slices.Min(sizes) < 0 || slices.Min(blocks) < 0 || slices.Min(grid) < 1:
		return failed("Darray: the sizes %v and blocks %v must be 0 or more, and the grid %v 1 or more", sizes, blocks, grid)
	}
	coords, rest := make([]int, len(grid)), rank
	for d, ranks := range slices.Backward(grid) {
		coords[d], rest = rest%ranks, rest/ranks
	}
	if rank < 0 || rest > 0 {
		return failed("Darray: the grid %v has no rank %d", grid, rank)
	}
	t := elem
	for d := range sizes {
		if order == RowMajor {
			d = len(sizes) - 1 - d
		}
		t = deal(sizes[d], blocks[d], grid[d], coords[d], t)
	}
	if t.err == nil {
		t.name = fmt.Sprintf("Darray(%v, %v, %v, %d, %s, %v)", sizes, blocks, grid, rank, [...]string{"RowMajor", "ColumnMajor"}[order], elem)
	}
	return t
}

// deal returns the part of size elements that one of some ranks gets, when blocks are dealt to them in turn.
func deal(size, block, ranks, rank int, elem *Type) *Type {
	all := Contiguous(size, elem) // If that does not overflow, no product below does.
	if all.err != nil || size == 0 {
		return Resized(0, 0, all)
	}
	if block == 0 {
		block = (size-1)/ranks + 1
	}
	var parts []Field
	whole := size / block
	if rank < whole {
		count := (whole-1-rank)/ranks + 1
		parts = append(parts, Field{rank * block * elem.extent, 1, Vector(count, block, min(ranks, whole)*block, elem)})
	}
	if whole%ranks == rank {
		parts = append(parts, Field{whole * block * elem.extent, size % block, elem})
	}
	return Resized(0, size*elem.extent, Struct(parts...))
}
