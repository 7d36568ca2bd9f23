package main

// mpiinfo describes whatever it links.
import (
	_ "github.com/starling-mpi/starling/internal/launcher/mpirun" // the launcher's parameters
	_ "github.com/starling-mpi/starling/mpi"                      // every built-in component
)
