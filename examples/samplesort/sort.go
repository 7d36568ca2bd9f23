package main

import (
	"slices"
	"strings"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
)

// sampleSort returns this rank's part of all the ranks' lines, sorted: rank 0 has the first ones.
func sampleSort(world *mpi.Comm, lines []string) ([]string, error) {
	slices.Sort(lines)
	samples, err := mpigob.Allgather(world, dividers(lines, world.Size()))
	if err != nil {
		return nil, err
	}
	// All ranks have the same samples, so they pick the same limits.
	limits := dividers(slices.Sorted(slices.Values(slices.Concat(samples...))), world.Size())

	var text []byte
	counts, to := make([]int, world.Size()), 0
	for _, line := range lines {
		for to < len(limits) && line >= limits[to] {
			to++
		}
		text = append(append(text, line...), '\n')
		counts[to] += len(line) + 1
	}
	if text, err = exchange(world, text, counts); err != nil {
		return nil, err
	}

	lines = strings.Split(string(text), "\n")
	lines = lines[:len(lines)-1] // Nothing follows the last newline.
	slices.Sort(lines)
	return lines, nil
}

// dividers returns the lines at which to cut a sorted list into equal parts.
func dividers(sorted []string, parts int) (lines []string) {
	for part := 1; part < parts && len(sorted) > 0; part++ {
		lines = append(lines, sorted[part*len(sorted)/parts])
	}
	return lines
}

// exchange sends the next counts[i] bytes of src to rank i, and returns all that this rank is sent.
func exchange(world *mpi.Comm, src []byte, counts []int) ([]byte, error) {
	// A rank must know how much is coming before it can make room.
	coming := make([]int, world.Size())
	if err := world.Alltoall(mpi.Slice(coming), mpi.Slice(counts)); err != nil {
		return nil, err
	}
	total := 0
	for _, count := range coming {
		total += count
	}
	dst := make([]byte, total)
	return dst, world.Alltoallv(mpi.Slice(dst).Split(coming...), mpi.Slice(src).Split(counts...))
}
