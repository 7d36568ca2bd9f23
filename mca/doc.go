// Package mca is Starling's Modular Component Architecture: frameworks, the components that
// implement them, and the parameters that choose and tune those components.
//
// A package declares each parameter once, at package level:
//
//	var eagerLimit = mca.Size("btl_vader_eager_limit", 4<<10, "largest message sent before its receive is posted")
//
// Parsing, validation, mpiinfo and the reference page all follow from that declaration. It holds no
// value. [Load] reads the files, the environment and the command line into an immutable [Params],
// in which [Param.In] finds the value, so ranks that share a process can differ.
//
// A [Framework] is a named set of interchangeable components. Its name is also a parameter, which
// lists the components to use ("self,vader") or to leave out ("^tcp"). [OpenBest] and [OpenAll] try
// the permitted ones in order of priority.
//
// Declarations and registrations belong in package initialisation, and a faulty one panics.
// Everything else is safe for concurrent use.
package mca
