package main

import (
	"errors"
	"io/fs"

	"github.com/starling-mpi/starling/mpi/mpiio"
)

// box returns the strip's place in the plate.
func (s *strip) box() mpiio.Box {
	return mpiio.Box{Shape: []int{s.height, s.width}, Start: []int{0, s.first}, Count: []int{s.height, s.stride - 2}}
}

// save writes the whole plate to one file, which says nothing of the ranks.
func (s *strip) save(name string) error { return mpiio.SaveArray(s.world, name, s.inside(), s.box()) }

// load reads what save has written, on any number of ranks. It reports whether there is such a file.
func (s *strip) load(name string) (found bool, err error) {
	if err := mpiio.LoadArray(s.world, name, s.inside(), s.box()); !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	return false, nil
}
