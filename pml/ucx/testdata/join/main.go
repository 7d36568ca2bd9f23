// Join joins a job and leaves it.
package main

import (
	"context"

	"github.com/starling-mpi/starling/mpi"
)

func main() { mpi.Main(func(context.Context, *mpi.Comm) error { return nil }) }
