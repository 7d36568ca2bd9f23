package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
)

// The workloads on one file in the working folder. It stays in the page cache, so the library is what is timed.

// recordsBytes is how much each rank has in a file of records.
const recordsBytes = 4 << 20

// fileWorkloads returns a workload for each verb, layout and form of call, such as write_cube_all.
func fileWorkloads() (all []workload) {
	for _, verb := range []string{"write", "read"} {
		for _, shape := range []struct {
			name   string
			layout func(*bench) *datatype.Type
			scale  scale
			help   string
		}{
			{"block", func(b *bench) *datatype.Type { return dealt(b, 1) }, collectiveSizes, "a block of N bytes a rank"},
			{"cube", cube, cubeEdges, "an N-cube of float64, cut into a box a rank"},
			{"records", func(b *bench) *datatype.Type { return dealt(b, recordsBytes/b.n) }, recordSizes, "4 MiB a rank, in records of N bytes dealt in turn"},
		} {
			for _, form := range [][2]string{{"all", "a collective"}, {"alone", "each rank's own"}} {
				all = append(all, workload{
					verb + "_" + shape.name + "_" + form[0],
					func(b *bench) round { return onFile(b, shape.layout(b), verb == "write", form[0] == "all") },
					shape.scale, fmt.Sprintf("%s %s of a file: %s", form[1], verb, shape.help),
				})
			}
		}
	}
	return all
}

// cube returns this rank's box in a 3-D grid of ranks, which cuts the fastest axis most.
func cube(b *bench) *datatype.Type {
	grid, _ := mpi.Dims(b.Size(), 0, 0, 0) // Any number of ranks has such a grid.
	part, start, rest := make([]int, 3), make([]int, 3), b.rank
	for i, cuts := range grid {
		at, d := rest%cuts, 2-i
		start[d], rest = b.n*at/cuts, rest/cuts
		part[d] = b.n*(at+1)/cuts - start[d]
	}
	return datatype.Subarray([]int{b.n, b.n, b.n}, part, start, datatype.RowMajor, datatype.Of[float64]())
}

// dealt returns this rank's records, when those of all ranks take turns.
func dealt(b *bench, records int) *datatype.Type {
	n := b.n / 8
	return datatype.Subarray([]int{records, n * b.Size()}, []int{records, n}, []int{0, n * b.rank}, datatype.RowMajor, datatype.Of[float64]())
}

// onFile returns a round of one read or write of a file that has been written. Its clean-up checks the data.
func onFile(b *bench, layout *datatype.Type, writes, together bool) round {
	out, in := make([]float64, layout.Size()/8), buffer[float64](layout.Size()/8)
	for i := range out {
		out[i] = float64(i*b.Size() + b.rank)
	}
	b.singly = true
	f, err := scratchFile(b)
	if err == nil {
		err = f.WriteViewAll(mpi.Slice(out), 0, layout)
	}
	if err != nil {
		return func() (int, error) { return 0, err }
	}
	b.cleanups = append(b.cleanups, func() (err error) {
		if writes {
			_, err = f.ReadViewAll(mpi.Slice(in), 0, layout)
		}
		if err == nil && !slices.Equal(in, out) {
			err = errors.New("the file has other data than this rank wrote")
		}
		return errors.Join(err, f.Close())
	})
	read, write := f.ReadView, f.WriteView
	if together {
		read, write = f.ReadViewAll, f.WriteViewAll
	}
	return func() (int, error) {
		if writes {
			return 1, write(mpi.Slice(out), 0, layout)
		}
		_, err := read(mpi.Slice(in), 0, layout)
		return 1, err
	}
}

// scratchFile makes a file that is removed when the measurement ends.
func scratchFile(b *bench) (*mpiio.File, error) {
	pid, err := mpi.BcastValue(b.Comm, os.Getpid(), 0)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("mpibench-%d.tmp", pid)
	f, err := mpiio.OpenFile(b.Comm, name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil && b.rank == 0 {
		b.file = name
	}
	return f, err
}
