package inprocess

import (
	"errors"
	"fmt"
	"os"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/mca"
)

var runAlone = mca.Bool("pmi_singleton", false,
	"run as a job of one rank under a launcher that Starling cannot talk to, such as plain srun")

func init() {
	bootstrap.Framework.Register(mca.Component[bootstrap.Launcher]{
		Name: "singleton", Help: "no launcher: a job of one rank",
		Open: bootstrap.Launcher{Applies: func(proc.Environ) bool { return true }, Connect: connectAlone},
	})
}

func connectAlone(environ proc.Environ, params *mca.Params) (bootstrap.Conn, error) {
	if environ.Get(frame.JoinedVar) == "" && !runAlone.In(params) { // A rank's child is a program on its own.
		if err := refuseUnsupported(environ); err != nil {
			return nil, fmt.Errorf("%w (to run each process as a job of its own, set OMPI_MCA_%s=1)", err, runAlone.Name())
		}
	}
	return singleton{Conns(1)[0]}, nil
}

// A singleton is a program that was started without a launcher.
type singleton struct{ bootstrap.Conn }

func (s singleton) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	bootstrap.Show(os.Stderr, (&bootstrap.AbortError{Status: status, Why: why}).Error())
	os.Exit(status)
}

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
func refuseUnsupported(environ proc.Environ) error {
	if pmi1.Offered(environ) {
		return errors.New("the parameter bootstrap, or a priority, passes over the component for this launcher: unset it")
	}
	sized := environ.Number("MP_PROCS") == 1 // Some launcher has said that the job has one process.
	for _, l := range unsupportedLaunchers {
		sized = sized || environ.Number(l.size) == 1
	}
	for _, l := range unsupportedLaunchers {
		switch rank, size := environ.Number(l.rank), environ.Number(l.size); {
		case size > 1 && environ.Get(frame.HostVar) != "":
			return errors.New("PMI_FD is missing from the environment that mpirun set: let the wrapper pass it on")
		case size > 1:
			return fmt.Errorf("started as one of %d ranks by %s: %s", size, l.name, l.advice)
		case rank > 0, rank == 0 && !sized:
			return fmt.Errorf("started by %s: %s", l.name, l.advice)
		}
	}
	return nil
}
