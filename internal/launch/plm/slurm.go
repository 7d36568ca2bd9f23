package plm

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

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
	if getenv(environ, "SLURM_JOB_ID") == "" {
		return nil, fmt.Errorf("%w: not inside a Slurm allocation", mca.ErrUnavailable)
	}
	srun, err := exec.LookPath("srun")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", mca.ErrUnavailable, err)
	}
	extra, err := splitWords(srunArgs.In(params))
	// The daemon is one task that needs all of the job's CPUs on its node, beside any other step.
	own := []string{srun, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--mpi=none", "--overlap",
		"--export=ALL", "--unbuffered", "--job-name=mpirun"}
	return slurm{append(own, extra...), slices.DeleteFunc(slices.Clone(environ), shapesStep)}, err
}

// shapesStep reports whether a variable would make srun narrow the daemon's CPUs or alter its stream.
func shapesStep(entry string) bool {
	return slices.ContainsFunc([]string{
		"SLURM_EXACT=", "SLURM_EXCLUSIVE=", "SRUN_CPUS_PER_TASK=", "SLURM_CPUS_PER_TASK=", "SLURM_TRES_PER_TASK=",
		"SLURM_CPU_BIND", "SLURM_DISTRIBUTION=", "SLURM_HOSTFILE=", "SLURM_LABELIO=", "SLURM_STDINMODE=",
		"SLURM_STDOUTMODE=", "SLURM_STDERRMODE=", "SRUN_INPUT=", "SRUN_OUTPUT=", "SRUN_ERROR=",
	}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// Command uses one step a node, because a single step would merge the daemons' streams.
func (s slurm) Command(host Host, argv []string) (*exec.Cmd, error) {
	return command(slices.Concat(s.srun, []string{"--nodelist=" + host.Name}, argv), s.environ), nil
}
