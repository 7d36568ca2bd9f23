package launcher

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// saving takes two seconds to save once it gets TERM. With the argument "signal" the ranks save together.
// With a deed, rank 2 fails by that, and rank 1 catches nothing. A further argument is a folder to save in.
func saving(_ context.Context, world *mpi.Comm) error {
	me, together := world.Rank(), os.Args[1] == "signal"
	told, stop := context.Background(), func() {}
	if together || me != 1 {
		told, stop = signal.NotifyContext(told, syscall.SIGTERM)
	}
	defer stop()
	fmt.Println("up")
	if err := world.Barrier(); err != nil && together {
		return err
	}
	if !together && me == 2 {
		failBy(world, os.Args[1])
	}
	select {
	case <-told.Done():
	case <-time.After(time.Hour):
	}
	time.Sleep(2 * time.Second)
	savers := 1
	if together {
		savers = value(mpi.AllreduceValue(world, 1, mpi.Sum))
	}
	if len(os.Args) > 2 {
		return os.WriteFile(filepath.Join(os.Args[2], fmt.Sprint("saved", me)), fmt.Appendln(nil, savers), 0o600)
	}
	fmt.Println("saved", savers)
	return nil
}

func (l launcher) survivorsSave(t *testing.T) {
	for _, how := range []string{"abort 7", "kill"} {
		if how == "kill" && l.args[0] == "mpiexec.hydra" {
			continue // Hydra itself kills the rest.
		}
		r := l.up(t, "saving", how).Wait()
		require.NotZero(t, r.Status, r)
		require.Contains(t, r.Stderr, "rank 2 on h2 ")
		require.Equal(t, 2, strings.Count(r.Stdout, "saved 1\n"), r)
	}
}

// batch submits a script for two ranks on each host, which runs saving by launcher, and waits until they are up.
func (c *cluster) batch(t *testing.T, launcher string) (id, dir string) {
	dir = t.TempDir()
	script := launcher + " " + testjob.Program(t, "saving") + " signal " + dir
	// The job outlives sbatch, which testjob would take for a leak.
	submit := c.head.command("sbatch", "--parsable", "--nodes=2", "--ntasks-per-node=2", "--time=5", "--output="+dir+"/out", "--wrap="+script)
	submit.Env = append([]string{"PATH=" + os.Getenv("PATH")}, c.env...)
	out, err := submit.Output()
	require.NoError(t, err)
	id = strings.TrimSpace(string(out))
	t.Cleanup(func() {
		if text, _ := os.ReadFile(dir + "/out"); t.Failed() {
			t.Logf("the job's output:\n%s", text)
		}
	})
	c.await(t, "4", "grep", "-cx", "up", dir+"/out")
	return id, dir
}

func (c *cluster) requireSaved(t *testing.T, id, dir string) {
	require.Eventually(t, func() bool {
		return c.onHead("squeue", "--noheader", "--jobs="+id).Run(t).Stdout == ""
	}, 3*time.Minute, time.Second, "the job does not end")
	for rank := range 4 {
		require.Equal(t, "4\n", fixture.Read(t, dir, fmt.Sprint("saved", rank)))
	}
}

// Slurm looks at time limits twice a minute, so these jobs run at once.
func TestClusterCheckpointUnderSlurm(t *testing.T) {
	c := newCluster(t, slurmTools...)
	c.startSlurm(t, "CPUs=16", "TaskPlugin=task/affinity")
	mpirun := testjob.Build(t, "cmd/mpirun")
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for name, launcher := range map[string]string{"mpirun": mpirun, "exec mpirun": "exec " + mpirun, "srun": "trap : TERM; srun --mpi=pmi2"} {
		jobs.Go(func() {
			t.Run(name+" at the time limit", func(t *testing.T) {
				id, dir := c.batch(t, launcher)
				c.onHead("scontrol", "update", "JobId="+id, "EndTime=now+5").Run(t).OK()
				c.requireSaved(t, id, dir)
			})
		})
		jobs.Go(func() {
			t.Run(name+" after scancel", func(t *testing.T) {
				id, dir := c.batch(t, launcher)
				scancel := []string{"scancel", "--signal=TERM", "--full", id}
				if name == "srun" { // It kills its tasks if it gets TERM itself.
					scancel = slices.Delete(scancel, 2, 3)
				}
				c.onHead(scancel...).Run(t).OK()
				c.requireSaved(t, id, dir)
			})
		})
	}
}

func TestClusterSlurmLeavesBindingToMpirun(t *testing.T) {
	c := newCluster(t, slurmTools...)
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "needs two CPUs")
	}
	c.startSlurm(t, fmt.Sprintf("Sockets=1 CoresPerSocket=%d ThreadsPerCore=1", runtime.NumCPU()), "TaskPlugin=task/affinity")
	mpirun := testjob.Build(t, "cmd/mpirun")
	for option, variable := range map[string]string{ // These are the variables that sbatch sets.
		"--hint=nomultithread": "SLURM_HINT=nomultithread", "--threads-per-core=1": "SLURM_NTASKS_PER_GPU=2", "--ntasks-per-core=1": "SLURM_GPUS=2",
	} {
		r := c.onHead("salloc", "--quiet", "--nodes=1", "--ntasks=2", option, "env", variable,
			mpirun, "--use-hwthread-cpus", "--bind-to", "hwthread", "awk", "/Cpus_allowed_list/ {print $2}", "/proc/self/status").Run(t).OK()
		require.Regexp(t, `^\d+\n\d+\n$`, r.Stdout, option)
		require.NotEqual(t, r.Lines()[0], r.Lines()[1], option)
	}
}
