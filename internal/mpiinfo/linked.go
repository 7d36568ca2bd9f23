package mpiinfo

// mpiinfo describes whatever it links.
import (
	_ "github.com/starling-mpi/starling/btl/self"         // a component
	_ "github.com/starling-mpi/starling/btl/vader"        // a component
	_ "github.com/starling-mpi/starling/coll/tuned"       // a component
	_ "github.com/starling-mpi/starling/internal/boot"    // the parameters of start-up
	_ "github.com/starling-mpi/starling/internal/launch"  // the launcher's parameters
	_ "github.com/starling-mpi/starling/internal/session" // a rank's parameters
	_ "github.com/starling-mpi/starling/pml/ob1"          // a component
)
