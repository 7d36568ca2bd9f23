package mpi

// These are the built-in components. A program adds others with blank imports of its own.
import (
	_ "github.com/starling-mpi/starling/btl/self"    // It moves bytes within a process.
	_ "github.com/starling-mpi/starling/btl/tcp"     // It moves bytes between nodes.
	_ "github.com/starling-mpi/starling/btl/vader"   // It moves bytes within a node.
	_ "github.com/starling-mpi/starling/coll/han"    // It runs collectives within nodes, then between them.
	_ "github.com/starling-mpi/starling/coll/sm"     // It runs collectives within a node.
	_ "github.com/starling-mpi/starling/coll/tuned"  // It runs every collective, over any PML.
	_ "github.com/starling-mpi/starling/mtl/psm2sim" // It simulates a PSM2 fabric.
	_ "github.com/starling-mpi/starling/osc/pt2pt"   // It serves windows over shared memory and any PML.
	_ "github.com/starling-mpi/starling/osc/ucx"     // It serves windows through libucp.
	_ "github.com/starling-mpi/starling/pml/cm"      // It sends messages over an MTL.
	_ "github.com/starling-mpi/starling/pml/ob1"     // It sends messages over the BTLs.
	_ "github.com/starling-mpi/starling/pml/ucx"     // It sends messages through libucp.
)
