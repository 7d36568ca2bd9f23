// Package shmem is OpenSHMEM 1.5's model for Go. The processes of a job, called PEs, allocate slices
// together on a symmetric heap. Any PE can then read, write and atomically update any other's slice,
// while that PE does something else.
//
// A program calls [Main], or [Open] if it also uses MPI, and is started with oshrun or mpirun. [Alloc]
// returns a [Sym], whose methods move data. [World.Quiet] and [Team.Barrier] complete what has been
// started, and [WaitUntil] and [Mutex] make PEs wait for each other.
//
// A pe argument is a PE's number in the world team, and an index counts elements. Every call is safe
// from any goroutine. All PEs of a team start its collectives in the same order; Alloc, Sym.Free,
// NewMutex and Close are collectives of the world team. Errors are of type *mpi.Error, with package
// mpi's classes.
//
// In [Broadcast], [Collect], [Alltoall] and [Reduce], dst may be longer than the result, and the rest of
// it is left alone. It may overlap src. A PE's dst is written only while that PE is in the call, so none
// needs a barrier first. They complete no other operation.
//
// Each PE's heap has 256 MiB unless the variable SHMEM_SYMMETRIC_SIZE says otherwise, and costs memory
// only where it is touched. See docs/shmem.md.
package shmem
