package launcher

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func hello(_ context.Context, world *mpi.Comm) error {
	fmt.Println(world.Rank(), "of", world.Size())
	return world.Barrier()
}

// sum prints the rank, the sum of all ranks, and its arguments.
func sum(_ context.Context, world *mpi.Comm) error {
	total, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
	fmt.Println(world.Rank(), total, os.Args[1:])
	return err
}

func TestProgramsFormOneWorld(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		r := on.run(t, "-n", "1", program, "a", ":", "-n", "3", "sh", "-c", `"$0" b; exit $?`, program).OK()
		require.Equal(t, []string{"0 6 [a]", "1 6 [b]", "2 6 [b]", "3 6 [b]"}, r.Lines())
		require.Empty(t, r.Stderr)
	})
}

// mpirun serves PMI-1 too, so the component for srun and Hydra can run under it, lifelines and all.
func TestBootstrapIsChosenByItsParameter(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		for list, used := range map[string]string{"": "mpirun", "^mpirun": "pmi"} {
			r := on.run(t, "--mca", "bootstrap", list, "--mca", "bootstrap_base_verbose", "1", "-n", "4", program).OK()
			require.Equal(t, []string{"0 6 []", "1 6 []", "2 6 []", "3 6 []"}, r.Lines())
			require.Equal(t, 4, strings.Count(r.Stderr, "bootstrap: using "+used+" "), r)
		}
		on.run(t, "--mca", "bootstrap", "singleton", program).Exits(1, "the parameter bootstrap")
	})
}

func TestParametersForAbsentHardwareChangeNothing(t *testing.T) {
	t.Parallel()
	line := "oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M --mca btl_openib_if_include mlx4_0:1 " +
		"-x MXM_RDMA_PORTS=mlx4_0:1 --mca rmaps_base_dist_hca mlx4_0:1 --mca sshmem_verbs_hca_name mlx4_0:1 " +
		"-mca coll ^hcoll -mca pml ob1 -mca btl self,vader -q"
	testenv.NeedLinux(t)
	r := testjob.Command{Args: append(strings.Fields(line), testjob.Program(t, "sum"))}.Run(t).OK()
	require.Equal(t, 8, strings.Count(r.Stdout, " 28 []\n"))
	require.Empty(t, r.Stderr)
}

func TestRanksCheckTheirParameters(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		r := on.run(t, "--mca", "btl", "self,carrier_pigeon", program).Exits(1, "carrier_pigeon", "tcp")
		require.Equal(t, 1, strings.Count(r.Stderr, "tcp"), r)

		tune := folder(t, "tune", "\nbtl_tcp_eager_limit = lots\n") + "/tune"
		on.run(t, "--tune", tune, program).Exits(1, "btl_tcp_eager_limit", "lots", tune+":2")

		r = on.run(t, "--mca", "btl_tcp_eager_limt", "8k", program).OK()
		require.Regexp(t, "^.*btl_tcp_eager_limt.*btl_tcp_eager_limit.*\n$", r.Stderr)
	})
}

func TestWithoutALauncher(t *testing.T) {
	t.Parallel()
	require.Equal(t, "0 of 1\n", testjob.Command{Args: []string{testjob.Program(t, "hello")}}.Run(t).OK().Stdout)
	testjob.Command{Args: []string{testjob.Program(t, "fails")}}.Run(t).Exits(1, "rank 0", "no input file")
	typed(t, "env PMI_FD=9999 PMI_RANK=0 PMI_SIZE=2 ./hello").Run(t).Exits(1, "PMI_FD=9999 is not the launcher's socket")
}

func TestInitExplainsItself(t *testing.T) {
	t.Parallel()
	program := testjob.Program(t, "hello")
	for options, want := range map[string]string{
		"--mca btl self":                "add a transport that reaches it",
		"--mca btl self,vadr":           "did you mean vader",
		"--mca btl_sm_eager_limit lots": "btl_sm_eager_limit",
		"-x OMPI_MCA_btl=tcp " + program + " : -np 1 -x OMPI_MCA_btl=sm": `btl is "self,tcp" on rank 0 but "self,vader" on rank 2`,
	} {
		result := testjob.Mpirun(t, append(strings.Fields("-np 2 "+options), program)...).Exits(1, want)
		require.Equal(t, 1, strings.Count(result.Stderr, want), result.Stderr)
	}
}

func TestVerboseNamesEachPeersTransport(t *testing.T) {
	t.Parallel()
	testjob.Mpirun(t, "-np", "3", "--mca", "mpi_pretend_nodes", "a,a,b", "--mca", "btl_base_verbose", "100", "--mca", "coll", "tuned", testjob.Program(t, "tidy")).
		Exits(0, "/a is reached by vader", "/b is reached by tcp")
}
