package mpiinfo

// mpiinfo describes whatever it links.
import (
	_ "github.com/starling-mpi/starling/internal/mpirun" // the launcher's parameters
	_ "github.com/starling-mpi/starling/mpi"             // every built-in component
)
