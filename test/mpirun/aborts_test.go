package mpirun_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func abortTogether() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		world.Abort(3)
		return nil
	})
}

func TestEightAbortsAreOneMessage(t *testing.T) {
	t.Parallel()
	for _, on := range []layout{{"-H", "localhost:8"}, {"--mca", "plm", "fork", "-H", "a:4,b:4"}} {
		abort := testjob.Program(t, "abort")
		r := on.run(t, abort).Exits(3, "7 more ranks")
		require.Equal(t, 1, strings.Count(r.Stderr, "aborted"), r)
		r = append(on, "--mca", "orte_base_help_aggregate", "0").run(t, abort).Exits(3)
		require.Equal(t, 8, strings.Count(r.Stderr, "aborted"), r)
	}
}
