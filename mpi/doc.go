// Package mpi is the Message Passing Interface for Go: a job is a number of ranks that run the same
// program and exchange slices.
//
//	func main() {
//		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
//			sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
//			fmt.Println("the ranks add up to", sum)
//			return err
//		})
//	}
//
// Start it with "mpirun -np 4 ./program". The semantics are those of the MPI standard unless a
// comment says otherwise, and five rules hold everywhere:
//
//  1. Every call is safe from any goroutine. As in MPI, all ranks start the collectives of one
//     communicator in the same order.
//  2. Local buffers come as (dst, src), like copy, and the peer follows the data. Sizes are int, and
//     nothing stops at 2 GiB.
//  3. Bad arguments give an error, never a panic or a write outside the caller's slice. An element
//     type that holds pointers is such an error; package mpigob sends those.
//  4. Nil and empty slices are valid buffers of no length. Free on a nil handle does nothing.
//  5. With buffers reused, sends, receives and blocking collectives allocate nothing, but for
//     the few bytes that crypto/tls takes to read from another host.
//
// There is no MPI_IN_PLACE. The buffers of a collective may overlap, and then behave as if src had
// been copied first. No copy is made when src is dst, or when the smaller is this rank's block of the
// larger. Ranks may use different types in a collective, if their sequences of basic kinds match.
//
// Package datatype describes memory that is not one slice, such as a matrix column, and package
// mpitest runs ranks under go test.
package mpi
