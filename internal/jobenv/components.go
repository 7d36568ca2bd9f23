package jobenv

// These are the components of package bootstrap.
import (
	_ "github.com/starling-mpi/starling/internal/bootstrap/inprocess" // It runs a program that has no launcher.
	_ "github.com/starling-mpi/starling/internal/bootstrap/mpirun"    // It talks to Starling's mpirun.
	_ "github.com/starling-mpi/starling/internal/bootstrap/pmi"       // It talks to srun and Hydra.
)
