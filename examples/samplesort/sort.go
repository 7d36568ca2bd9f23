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

	parts, to := make([][]byte, world.Size()), 0
	for _, line := range lines {
		for to < len(limits) && line >= limits[to] {
			to++
		}
		parts[to] = append(append(parts[to], line...), '\n')
	}
	if parts, err = mpi.AlltoallSlices(world, parts); err != nil {
		return nil, err
	}

	lines = strings.Split(string(slices.Concat(parts...)), "\n")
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
