// Package fragment declares what the pages' fragments may use without declaring it.
package fragment

var (
	ctx    context.Context
	world  *mpi.Comm
	w      *mpi.Window[float64]
	params *mca.Params
	err    error

	rank, left, right, other, tag, rows, cols, total int

	buf, mine, theirs, sums, matrix, row, forces, values []float64
	halos, edges                                         []mpi.Buffer
	column                                               *datatype.Type
)

func use(any) {}
