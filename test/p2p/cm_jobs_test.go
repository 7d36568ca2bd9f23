package p2p

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// exchange has every rank send to every other, and prints how many ranks got the right numbers.
func exchange() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		me, size := world.Rank(), world.Size()
		out, in, want := make([]int, size), make([]int, size), make([]int, size)
		var requests []mpi.Request
		for peer := range size {
			out[peer], want[peer] = me*size+peer, peer*size+me
			requests = append(requests, world.Irecv(mpi.Ptr(&in[peer]), peer, 0), world.Isend(mpi.Ptr(&out[peer]), peer, 0))
		}
		if err := mpi.WaitAll(requests...); err != nil {
			return err
		}
		if !slices.Equal(in, want) {
			return fmt.Errorf("got %v, want %v", in, want)
		}
		right, err := mpi.AllreduceValue(world, 1, mpi.Sum)
		if me == 0 {
			fmt.Println(right)
		}
		return err
	})
}

// mpirun splits a command line into words, among which PROGRAM stands for exchange.
func mpirun(t *testing.T, line string) testjob.Result {
	t.Helper()
	args := strings.Fields(line)
	for i, arg := range args {
		if arg == "PROGRAM" {
			args[i] = testjob.Program(t, "exchange")
		}
	}
	return testjob.Mpirun(t, args...)
}

const onCM = "--mca pml cm --mca mtl psm2sim "

func TestSelectionOfCM(t *testing.T) {
	const hint = "use --mca pml cm --mca mtl psm2sim"
	for _, tc := range []struct {
		options string
		status  int
		stderr  []string
	}{
		{onCM, 0, []string{"using cm"}},
		{"--mca pml cm", 1, []string{hint}},
		{"--mca pml cm --mca mtl psm2", 1, []string{"mtl = psm2", hint}},
		{"--mca pml ^ucx --mca mtl psm2", 0, []string{"using ob1", "mtl = psm2 has no effect", hint}},
		{"--mca pml ^ucx --mca mtl psm2sim", 0, []string{"using ob1", hint}},
		{"--mca pml cm,ob1", 0, []string{"using ob1"}},
	} {
		t.Run(tc.options, func(t *testing.T) {
			mpirun(t, "-np 2 --mca pml_base_verbose 1 "+tc.options+" PROGRAM").Exits(tc.status, tc.stderr...)
		})
	}
	require.Empty(t, mpirun(t, "-np 2 --mca mtl ^psm2 PROGRAM").OK().Stderr)
}

func TestDifferentLayersFailInInit(t *testing.T) {
	r := mpirun(t, "-np 1 env OMPI_MCA_pml=cm OMPI_MCA_mtl=psm2sim PROGRAM : -np 1 env OMPI_MCA_pml=ob1 PROGRAM").Exits(1, "Init")
	require.Regexp(t, `pml.*\bcm\b.*\bob1\b|pml.*\bob1\b.*\bcm\b`, r.Stderr)
}

func TestWrongJobKeyEndsTheJob(t *testing.T) {
	mpirun(t, onCM+"-np 1 PROGRAM : -np 1 env OMPI_MCA_mtl_psm2sim_job_key=0123456789abcdef-0123456789abcdef PROGRAM").
		Exits(1, "job key differs")
	mpirun(t, onCM+"-np 1 --mca mtl_psm2sim_job_key 1234 PROGRAM").Exits(1, "two groups of 16 hex digits")
}

func TestEightRanksShareAHardwareContext(t *testing.T) {
	const oneContext = onCM + "--mca mtl_psm2sim_hardware_contexts 1 "
	require.Equal(t, "8\n", mpirun(t, oneContext+"-np 8 PROGRAM").OK().Stdout)
	mpirun(t, oneContext+"-np 9 PROGRAM").Exits(1, "has 1 for its 9 ranks", "raise mtl_psm2sim_hardware_contexts")
}

func TestCMOn128Ranks(t *testing.T) {
	testenv.NeedLong(t, "starts 128 processes")
	require.Equal(t, "128\n", mpirun(t, onCM+"-np 128 PROGRAM").OK().Stdout)
}
