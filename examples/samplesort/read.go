package main

import (
	_ "embed"
	"strings"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
)

//go:embed birds.txt
var birds string

// readShare returns this rank's lines of a file, or of the birds if path is empty.
func readShare(world *mpi.Comm, path string) (lines []string, err error) {
	if path == "" {
		lines = strings.Split(strings.TrimSpace(birds), "\n")
		return lines[len(lines)*world.Rank()/world.Size() : len(lines)*(world.Rank()+1)/world.Size()], nil
	}
	file, err := mpiio.Open(world, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for line, err := range file.Lines() {
		if err != nil {
			return nil, err
		}
		lines = append(lines, string(line))
	}
	return lines, nil
}
