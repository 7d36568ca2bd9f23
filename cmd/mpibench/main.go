// Mpibench measures Starling's speed. Run it under mpirun, and see mpibench --help.
package main

import (
	"os"

	"github.com/starling-mpi/starling/internal/mpibench"
)

func main() { mpibench.Main(os.Args[1:]) }
