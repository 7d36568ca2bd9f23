// Package ucx drives the UCX library for pml/ucx and osc/ucx. It holds all of Starling's cgo, and
// loads libucp at run time, so that building needs no UCX.
//
// A rank has one Worker, which its components share. Each calls Open while it is being opened and
// Worker.Start when it is started. One that gets the chance calls Worker.Drain in Finalize. The
// job.Env closes the Worker.
//
// A Worker exists only on Linux with cgo. Other builds have Unsupported instead.
package ucx
