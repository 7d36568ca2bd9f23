// Mpirun starts the ranks of a parallel job, on this machine or on many, with the options of Open
// MPI's mpirun. Run mpirun --help for the options.
package main

import (
	"os"

	"github.com/starling-mpi/starling/internal/launcher/mpirun"
)

func main() { os.Exit(mpirun.Main("mpirun")) }
