// Mpiinfo shows Starling's components and parameters, as Open MPI's ompi_info does.
// Run mpiinfo --help for its options.
package main

import (
	"os"

	"github.com/starling-mpi/starling/internal/mpiinfo"
)

func main() { os.Exit(mpiinfo.Run(os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }
