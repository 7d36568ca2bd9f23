// Oshrun is mpirun under the name that OpenSHMEM's users know.
package main

import (
	"os"

	"github.com/starling-mpi/starling/internal/launcher/mpirun"
)

func main() { os.Exit(mpirun.Main("oshrun")) }
