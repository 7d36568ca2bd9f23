package mpi

// The built-in components. A program adds others with blank imports of its own.
import (
	_ "github.com/starling-mpi/starling/btl/self"    // within a process
	_ "github.com/starling-mpi/starling/btl/tcp"     // between nodes
	_ "github.com/starling-mpi/starling/btl/vader"   // within a node
	_ "github.com/starling-mpi/starling/coll/han"    // collectives within nodes, then between them
	_ "github.com/starling-mpi/starling/coll/sm"     // collectives within a node
	_ "github.com/starling-mpi/starling/coll/tuned"  // every collective, over any PML
	_ "github.com/starling-mpi/starling/mtl/psm2sim" // a simulated PSM2 fabric
	_ "github.com/starling-mpi/starling/osc/pt2pt"   // windows over shared memory and any PML
	_ "github.com/starling-mpi/starling/osc/ucx"     // windows through libucp
	_ "github.com/starling-mpi/starling/pml/cm"      // messages over an MTL
	_ "github.com/starling-mpi/starling/pml/ob1"     // messages over the BTLs
	_ "github.com/starling-mpi/starling/pml/ucx"     // messages through libucp
)
