package bootstrap

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

const useOurs = "use Starling's mpirun, srun --mpi=pmi2 or MPICH's mpiexec"

// unsupportedLaunchers holds the variables by which launchers that Starling cannot talk to give a process
// its rank and the job's size. The first that applies is named. SLURM_NTASKS and the like say nothing
// here: a batch script has them too.
var unsupportedLaunchers = []struct{ rank, size, name, advice string }{
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", "use Starling's mpirun"},
	{"", "SLURM_STEP_NUM_TASKS", "srun without PMI", "use srun --mpi=pmi2, or mpirun"},
	{"PALS_RANKID", "", "Cray's PALS", useOurs},
	{"ALPS_APP_PE", "", "Cray's aprun", useOurs},
	{"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "jsrun", useOurs},
	{"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "Flux without PMI", "use flux run -o pmi=simple"},
	{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", useOurs},
	{"MPIRUN_RANK", "MPIRUN_NPROCS", "MVAPICH's mpirun_rsh", useOurs},
	{"MPI_RANKID", "MPI_NRANKS", "Platform MPI's mpirun", useOurs},
	{"MP_CHILD", "", "IBM's poe", useOurs},
	{"PMI_RANK", "PMI_SIZE", "a launcher that offers no PMI_FD or PMI_PORT", useOurs},
	{"PMIX_RANK", "", "a PMIx launcher", useOurs},
}

// refuseUnsupported keeps N processes that were meant as one job from running as N jobs.
func refuseUnsupported(env environment) error {
	sized := env.number("MP_PROCS") == 1 // Some launcher has said that the job has one process.
	for _, l := range unsupportedLaunchers {
		sized = sized || env.number(l.size) == 1
	}
	for _, l := range unsupportedLaunchers {
		var problem string
		switch rank, size := env.number(l.rank), env.number(l.size); {
		case size > 1 && env.get(frame.HostVar) != "":
			problem = "PMI_FD is missing from the environment that mpirun set: let the wrapper pass it on"
		case size > 1:
			problem = fmt.Sprintf("started as one of %d ranks by %s: %s", size, l.name, l.advice)
		case rank > 0, rank == 0 && !sized:
			problem = fmt.Sprintf("started by %s: %s", l.name, l.advice)
		default:
			continue
		}
		return fmt.Errorf("%s (to run each process as a job of its own, set OMPI_MCA_%s=1)", problem, runAlone.Name())
	}
	return nil
}
