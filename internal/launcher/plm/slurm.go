package plm

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/text/words"
	"github.com/starling-mpi/starling/mca"
)

var srunArgs = mca.String("plm_slurm_args", "", "further arguments for srun").Check(checkWords)

func init() {
	Framework.Register(mca.Component[Factory]{
		Name: "slurm", Priority: 75, Help: "starts a job step on each node of a Slurm allocation", Open: openSlurm,
	})
}

type slurm struct{ srun, environ []string }

func openSlurm(params *mca.Params, environ []string) (Method, error) {
	if proc.Environ(environ).Get("SLURM_JOB_ID") == "" {
		return nil, fmt.Errorf("%w: not inside a Slurm allocation", mca.ErrUnavailable)
	}
	srun, err := exec.LookPath("srun")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", mca.ErrUnavailable, err)
	}
	extra, err := words.Split(srunArgs.In(params))
	// The daemon is one task that needs all of the job's CPUs on its node, beside any other step.
	own := []string{srun, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--mpi=none", "--overlap",
		"--cpu-bind=none", "--export=ALL", "--unbuffered", "--job-name=mpirun"}
	return slurm{append(own, extra...), slices.DeleteFunc(slices.Clone(environ), shapesStep)}, err
}

// stepVariables holds the starts of the names that srun takes for options, after SLURM_ or SRUN_. They
// describe the user's tasks. For the daemon's step they would narrow its CPUs, memory or GPUs,
// contradict its one task on one node, or alter its command, its streams or its end.
var stepVariables = strings.Fields(`
	CPU_BIND CPUS_PER_ HINT THREADS_PER_CORE NCORES_PER_ NSOCKETS_PER_ CORE_SPEC THREAD_SPEC EXACT EXCLUSIVE OVERCOMMIT
	NTASKS NPROCS DISTRIBUTION DIST_ HOSTFILE ARBITRARY_NODELIST SPREAD_ SEGMENT_SIZE CONSOLIDATE_SEGMENTS CONSTRAINT
	MEM_BIND MEM_PER_ GPUS= GPUS_PER_ GPU_BIND GRES STEP_GRES TRES_ CLUSTERS IMMEDIATE DEPENDENCY RESV_PORTS
	LABELIO STDINMODE STDOUTMODE STDERRMODE INPUT OUTPUT ERROR
	BCAST SEND_LIBS SRUN_MULTI TEST_EXEC REMOTE_CWD WORKING_DIR TIMELIMIT SIGNAL WAIT KILL_BAD_EXIT`)

func shapesStep(entry string) bool {
	name, ok := strings.CutPrefix(entry, "SLURM_")
	if !ok {
		name, ok = strings.CutPrefix(entry, "SRUN_")
	}
	return ok && slices.ContainsFunc(stepVariables, func(start string) bool { return strings.HasPrefix(name, start) })
}

// Command uses one step a node, because a single step would merge the daemons' streams.
func (s slurm) Command(host Host, argv []string) (*exec.Cmd, error) {
	return command(slices.Concat(s.srun, []string{"--nodelist=" + host.Name}, argv), s.environ), nil
}
