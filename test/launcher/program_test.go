package launcher

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func init() { programs["coupled"] = inMain(coupled) }

// coupled prints its program's number and size, and then does the deed that is its argument.
func coupled(_ context.Context, world *mpi.Comm) error {
	own, err := world.Split(world.Program(), 0)
	if err != nil {
		return err
	}
	fmt.Println("rank", world.Rank(), "program", own.Program(), "size", own.Size())
	failBy(world, os.Args[1])
	return nil
}

func TestSeveralPrograms(t *testing.T) {
	t.Parallel()
	program := testjob.Program(t, "coupled")
	run := func(deed string) testjob.Result {
		return testjob.Mpirun(t, "-np", "2", program, "nothing", ":", "-np", "1", program, deed)
	}
	require.Equal(t, []string{"rank 0 program 0 size 2", "rank 1 program 0 size 2", "rank 2 program 1 size 1"}, run("nothing").OK().Lines())
	run("exit 5").Exits(5, "rank 2 (program 1, coupled) on localhost exited with status 5")
	testjob.Mpirun(t, "-np", "1", program, "exit 5").Exits(5, "rank 0 on localhost exited with status 5")
}
