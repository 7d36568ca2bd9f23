// Package file is the core's file, which all ranks of a communicator have open. Its errors are causes, which
// the language finishes with [File.CallError].
//
// # Terms
//
// A view tiles a layout over the file from an offset. The stream is the packed data of the caller's buffer, and
// fills the view's bytes in order. A piece is a part of the stream that is contiguous in the file, and a hole is
// what lies between two pieces.
//
// # Reading and writing
//
// A rank that acts alone (alone.go) writes each piece by itself, and reads nearby pieces in one call, holes
// included. In a collective call the ranks first exchange outlines of their views, from which each computes the same
// plan (plan.go). Ranks whose pieces are long, or do not interleave, act alone. The others go through two phases
// (exchange.go): the file is cut into stripes, which are dealt to the aggregators in turn, and in each round an
// aggregator reads or writes one stripe for all ranks.
//
//	file    | stripe 0 | stripe 1 | stripe 2 | stripe 3 | stripe 4 | ...
//	owner   |  rank 0  |  rank 4  |  rank 0  |  rank 4  |  rank 0  |
//	round   |          0          |          1          |          2
//
// # Invariants
//
//   - No write touches a hole, since another rank may be filling it.
//   - Nothing holds a list of all of a view's pieces, or a copy of the whole stream.
//   - A file has a communicator of its own, and each collective call on it begins with a vote (vote.go). All votes
//     have one form, so ranks that are in different calls still meet, and all get the same error.
package file
