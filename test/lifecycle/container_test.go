package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// bigWindow has each rank fill its neighbour's part of a shared window of 64 MiB.
func bigWindow(_ context.Context, world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	window, err := mpi.AllocWindow[int32](world, 64<<20/4/size)
	if err != nil {
		return err
	}
	next := window.Shared((me + 1) % size)
	for i := range next {
		next[i] = int32(me + 1)
	}
	err = window.Fence()
	want := int32((me+size-1)%size + 1)
	fmt.Println(len(next)*4*size>>20, "MiB", !slices.ContainsFunc(window.Local(), func(n int32) bool { return n != want }))
	return errors.Join(err, checkedWork(world, 1))
}

// A library that keeps its shared memory in /dev/shm dies of SIGBUS here.
func TestWindowLargerThanAContainersSharedMemory(t *testing.T) {
	container := []string{"unshare", "--map-root-user", "--mount", "sh", "-ec", `mount -t tmpfs -o size=16m tmpfs /dev/shm; exec "$@"`, "sh"}
	if out, err := exec.Command(container[0], append(container[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot make a mount namespace: %v: %s", err, out))
	}
	job := []string{testjob.Build(t, "cmd/mpirun"), "-np", "8", testjob.Program(t, "bigWindow")}
	r := testjob.Command{Args: slices.Concat(container, job)}.Run(t).OK()
	require.Equal(t, slices.Repeat([]string{"64 MiB true"}, 8), r.Lines())
}
