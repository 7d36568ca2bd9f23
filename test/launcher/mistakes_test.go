package launcher

import "testing"

// Each message must say what has happened and what to do.
func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		line           string
		status         int
		happened, todo string
	}{
		{"./one-to-other", 1, "Send to 1, tag 0: invalid rank", "this job has one rank: start more with mpirun -np N"},
		{"mpirun -np 1 ./one-to-other", 1, "Send to 1, tag 0: invalid rank", "start more with mpirun -np N"},

		{"mpirun -np 2 ./short-buffer", 1, "800 bytes for a buffer of 80", "or use RecvAppend"},
		{"mpirun -np 2 ./only-room", 1, "800 bytes for a buffer of 0", "its len counts, not its cap"},
		{"mpirun -np 2 ./empty-bcast", 1, "Bcast: ranks disagree about sizes", "every rank must size its buffer before the call"},
		{"mpirun -np 2 ./short-gather", 1, "dst has 16 bytes for each of 2 ranks, but src has 32", "make dst Size() times as long as src"},

		{"mpirun -np 2 ./strings", 1, "the element has type string, which holds pointers", "use a []byte, or send it with package mpigob"},
		{"mpirun -np 2 ./rows", 1, "the element has type []float64", "use Slice on one flat slice"},
		{"mpirun -np 2 ./ptr-to-slice", 1, "the element has type []int", "use Slice on one flat slice"},
		{"mpirun -np 2 ./maps", 1, "the element has type map[int]int", "send it with package mpigob"},
		{"mpirun -np 2 ./pointers", 1, "particle.Name has type string", "send it with package mpigob"},

		{"mpirun -np 2 ./wrong-tag", 1, "rank 0 has called Finalize", "a message with tag 7 is there, and a Recv needs a send with its tag"},
		{"mpirun -np 2 ./root-only-reduce", 1, "rank 1 has called Finalize", "a collective needs every rank to call it"},
		{"mpirun -np 2 ./no-finalize", 1, "exited without calling Finalize", "call it before the program ends, or use mpi.Main"},
		{"mpirun -np 2 ./after-finalize", 1, "Barrier: already closed: Finalize has been called", "make it the last MPI call"},
		{"mpirun -np 2 ./init-twice", 1, "has joined its job before", "keep the first session"},

		{"mpirun -np 2 --mca mpi_check 1 ./other-type", 1, "sent 16 bytes of int, but the buffer holds float64", "use one element type at both ends"},
		{"mpirun -np 2 --mca mpi_check 1 ./no-wait", 1, "unfinished: Irecv from", "Wait for every request"},

		{"mpirun -np 2 ./unbuilt", 127, "unbuilt: no such file", "name a built program, a Go file or a package's folder"},
		{"mpirun 2 ./hello", 127, "2: not found in PATH", "after the options, name a built program"},
		{"mpirun ./hello -np 3", 0, "-np comes after ./hello, so it goes to that program", "put mpirun's options first"},
		{"mpirun -np 2 --mca mpi_chek 1 ./hello", 0, "unknown parameter mpi_chek", "did you mean mpi_check?"},
		{"mpirun -np 2 --mca btl tpc,self ./hello", 1, `no btl component is named "tpc"`, "did you mean tcp?"},

		// This variable is how a rank knows that Open MPI's mpirun has started it.
		{"env OMPI_COMM_WORLD_SIZE=2 ./hello", 1, "one of 2 ranks by Open MPI's mpirun", "use Starling's mpirun"},
	} {
		t.Run(tc.line, func(t *testing.T) {
			t.Parallel()
			t.Log(typed(t, tc.line).Run(t).Exits(tc.status, tc.happened, tc.todo).Stderr)
		})
	}
}
