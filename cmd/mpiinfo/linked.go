package main

// mpiinfo describes whatever it links.
import (
	_ "github.com/starling-mpi/starling/internal/launcher/mpirun" // It declares the launcher's parameters.
	_ "github.com/starling-mpi/starling/mpi"                      // It links every built-in component.
	_ "github.com/starling-mpi/starling/mpi/mpiio"                // It declares the parameters of files.
)
