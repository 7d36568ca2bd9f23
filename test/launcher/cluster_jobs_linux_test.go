package launcher

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// A launcher starts four ranks on a cluster: 0 and 1 on h1, 2 and 3 on h2.
type launcher struct {
	*cluster
	args []string
}

func (l launcher) with(args ...string) launcher {
	return launcher{l.cluster, slices.Concat(l.args, args)}
}

func (l launcher) withEnv(env ...string) launcher {
	return launcher{l.cluster, slices.Concat([]string{"env"}, env, l.args)}
}

func (l launcher) command(t *testing.T, program string, args ...string) testjob.Command {
	t.Cleanup(func() { l.requireClean(t) })
	return l.onHead(slices.Concat(l.args, []string{testjob.Program(t, program)}, args)...)
}

// up starts a job of a program with one argument, and waits until each rank has said that it is up.
func (l launcher) up(t *testing.T, program, arg string, env ...string) *testjob.Job {
	job := l.withEnv(env...).command(t, program, arg).Start(t)
	job.Await("up\n", 4)
	return job
}

// waiting starts a job whose ranks wait for ever.
func (l launcher) waiting(t *testing.T, env ...string) *testjob.Job {
	return l.up(t, "failing", "never", env...)
}

func (l launcher) checkedJob(t *testing.T) {
	args := []string{"a b", `'it''s' "x"`, "$HOME `id`", "two\nlines", ""}
	var want []string
	for rank := range 4 { // Each host's two ranks send to two remote ones.
		want = append(want, fmt.Sprintf("rank %d on h%d: sum 10, eth0 4 MiB, lo 0 MiB, %q", rank, 1+rank/2, args))
	}
	r := l.command(t, "checked", args...).Run(t).OK()
	r.Stdout = strings.ReplaceAll(r.Stdout, "Welcome to the cluster", "") // Hydra passes this on.
	require.Equal(t, want, r.Lines(), r)
}

func TestClusterSSH(t *testing.T) {
	c := newCluster(t, "sshd", "ssh", "ssh-keygen")
	mpirun := testjob.Build(t, "cmd/mpirun")
	c.env = []string{"OMPI_MCA_plm_rsh_agent=" + c.startSSH(t)}
	l := launcher{c, []string{mpirun, "-H", "h1:2,h2:2"}}
	testMpirun(t, l)

	t.Run("a daemon's stream is clean", func(t *testing.T) {
		command := c.onHead(mpirun, "-H", "h2", "cat")
		command.Stdin = strings.NewReader("\x00\r\n~.\n\x04")
		require.Equal(t, "\x00\r\n~.\n\x04", command.Run(t).OK().Stdout)
	})
	t.Run("preload", func(t *testing.T) {
		c.head.sh(t, "cp "+mpirun+" /run/mpirun; cp -L "+testjob.Program(t, "checked")+" /run/checked")
		c.onHead("/run/mpirun", "-H", "h1", "true").Run(t).Exits(1, "cannot start mpirun on h1", "--preload-binary")
		c.onHead(mpirun, "-H", "h1", "/run/checked").Run(t).Exits(127, "rank 0 on h1")
		r := c.onHead("/run/mpirun", "-H", "h1:2,h2:2", "--preload-binary", "/run/checked").Run(t).OK()
		require.Equal(t, 4, strings.Count(r.Stdout, "sum 10, eth0 4 MiB"), r)
		c.requireClean(t)
	})
	t.Run("ranks save when all on the head get TERM", func(t *testing.T) {
		job := l.up(t, "saving", "signal")
		c.head.sh(t, "kill -TERM "+strings.Join(c.head.processes("ssh", "mpirun"), " "))
		require.Equal(t, 4, strings.Count(job.Wait().Exits(143).Stdout, "saved 4\n"))
	})
	t.Run("login fails", func(t *testing.T) {
		hostfile := c.write(t, "hosts", "h1", "h2 port=23")
		c.onHead(mpirun, "--hostfile", hostfile, "true").Run(t).Exits(1, "cannot start mpirun on h2", "Connection refused")
		c.requireClean(t)
	})
	t.Run("cut link", l.cutLinkUnderMpirun)
}

func TestClusterSlurmAllocation(t *testing.T) {
	c := newCluster(t, slurmTools...)
	c.startSlurm(t, "CPUs=8")
	mpirun := testjob.Build(t, "cmd/mpirun")
	allocation := []string{"--nodes=2", "--ntasks-per-node=2", "--quiet"}
	t.Run("batch script", func(t *testing.T) {
		script := c.write(t, "job.sh", "#!/bin/sh", mpirun+" "+testjob.Program(t, "checked")+" && "+testjob.Program(t, "checked"))
		job := c.onHead(slices.Concat([]string{"sbatch", "--output=" + c.dir + "/out"}, allocation, []string{script})...)
		job.Run(t).OK()
		// The program alone is one rank, although the script has SLURM_NTASKS=4.
		c.await(t, "4 1", "sh", "-c", fmt.Sprintf("echo $(grep -c 'sum 10, eth0 4 MiB' %s/out) $(grep -c 'sum 1,' %[1]s/out)", c.dir))
	})
	l := launcher{c, slices.Concat([]string{"salloc"}, allocation, []string{mpirun})}
	testMpirun(t, l)
	t.Run("cut link", l.cutLinkUnderMpirun)
}

var slurmTools = []string{"munged", "mungekey", "slurmctld", "slurmd", "sinfo", "srun", "salloc", "sbatch", "scancel", "squeue", "scontrol"}

func testMpirun(t *testing.T, l launcher) {
	t.Run("checked job", l.checkedJob)
	for _, c := range []struct {
		how     string
		status  int
		message string
	}{
		{"exit 5", 5, "exited with status 5"},
		{"panic", 2, "exited with status 2"},
		{"kill", 137, "was killed by signal 9"},
		{"abort 7", 7, "aborted the job with status 7"},
		{"exit 0", 1, "exited without calling Finalize"},
		{"early", 1, "exited without calling Init"},
	} {
		t.Run(c.how, func(t *testing.T) {
			r := l.command(t, "failing", c.how).Run(t).Exits(c.status, "mpirun: rank 2 on h2 ", c.message)
			require.Equal(t, 1, strings.Count(r.Stderr, "mpirun:"), r)
		})
	}
	t.Run("survivors save", l.survivorsSave)
	t.Run("daemon dies", func(t *testing.T) {
		job := l.waiting(t)
		l.hosts[1].kill(t, "mpirun")
		job.Wait().Exits(1, "lost the daemon on h2", "ranks 2-3")
	})
	t.Run("launcher is killed", func(t *testing.T) {
		job := l.waiting(t)
		l.head.kill(t, "mpirun")
		job.Wait()
		l.requireClean(t)
	})
}

func (l launcher) cutLinkUnderMpirun(t *testing.T) {
	job := l.waiting(t, "OMPI_MCA_plm_base_heartbeat_timeout=3")
	defer l.unplug(t)()
	cut := time.Now()
	job.Wait().Exits(1, "lost h2: no heartbeat for 3s")
	l.requireClean(t) // It looks on both sides of the cut.
	t.Log("the job was gone", time.Since(cut), "after the cut")
	require.Less(t, time.Since(cut), 15*time.Second, "some other timeout has ended the job")
}

func TestClusterSrun(t *testing.T) {
	c := newCluster(t, slurmTools...)
	c.startSlurm(t, "CPUs=8")
	plain := launcher{c, []string{"srun", "--nodes=2", "--ntasks-per-node=2"}}
	t.Run("without PMI", func(t *testing.T) {
		r := plain.with("--mpi=none").command(t, "checked").Run(t).Exits(1, "use srun --mpi=pmi2")
		require.Empty(t, r.Stdout)
	})
	testForeign(t, plain.with("--mpi=pmi2"), "srun")
}

func (c *cluster) hydra(ssh string) launcher {
	return launcher{c, []string{"mpiexec.hydra", "-launcher", "ssh", "-launcher-exec", ssh, "-localhost", c.head.address, "-hosts", "h1:2,h2:2", "-n", "4"}}
}

func TestClusterHydra(t *testing.T) {
	c := newCluster(t, "mpiexec.hydra", "sshd", "ssh", "ssh-keygen")
	ssh := c.startSSH(t)
	for _, m := range c.hosts { // Debian has this entry, and Hydra's PMI_PORT holds the name.
		m.sh(t, "echo 127.0.1.1 "+m.name+" >>/run/hosts")
	}
	l := c.hydra(ssh)
	t.Run("by port", l.with("-pmi-port").checkedJob)
	testForeign(t, l, "mpiexec.hydra")
}

// testForeign holds a launcher other than mpirun to ending a failed job, and not with status 0.
func testForeign(t *testing.T, l launcher, program string) {
	t.Run("checked job", l.checkedJob)
	t.Run("a notice is shown once", func(t *testing.T) {
		r := l.withEnv("OMPI_MCA_btl_tcp_if_incude=eth0").command(t, "checked").Run(t).OK()
		require.Equal(t, 1, strings.Count(r.Stderr, "unknown parameter btl_tcp_if_incude"), r)
	})
	for how, message := range map[string]string{
		"exit 5": "", "panic": "out of cheese", "kill": "", "exit 0": "", // Hydra may be quicker than our message.
		"deferred panic": "out of cheese", "deferred error": "out of cheese",
		"abort 7": "rank 2 on h2 aborted the job with status 7", "early": "not all of the 4 ranks reached Init within 2s",
	} {
		t.Run(how, func(t *testing.T) {
			l := l
			if how == "early" {
				l = l.withEnv("OMPI_MCA_pmi_start_timeout=2")
			} else if message == "" && program == "srun" {
				message = "rank 2 on h2 ended without finalizing"
			}
			r := l.command(t, "failing", how).Run(t)
			require.NotZero(t, r.Status, r)
			require.Contains(t, r.Stderr, message)
		})
	}
	t.Run("survivors save", l.survivorsSave)
	t.Run("a wrapper closes the descriptors", func(t *testing.T) {
		if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); strings.HasPrefix(string(scope), "3") {
			t.Skip("no process may trace another")
		}
		r := l.with("bash", "-c", `(exec {PMI_FD}>&-; exec "$0"); exit $?`).command(t, "checked").Run(t).OK()
		require.Equal(t, 4, strings.Count(r.Stdout, "sum 10,"), r)
	})
	t.Run("all of a host's ranks die", func(t *testing.T) {
		job := l.waiting(t)
		l.hosts[1].kill(t, "failing")
		require.NotZero(t, job.Wait().Status)
	})
	t.Run("launcher is killed", func(t *testing.T) {
		job := l.waiting(t)
		l.head.sh(t, "kill -KILL "+l.head.processes(program)[0]) // A child of srun's, with the same name, cleans up.
		require.NotZero(t, job.Wait().Status)
	})
	t.Run("a stopped rank lives, and a cut link does not", func(t *testing.T) {
		job := l.waiting(t, "OMPI_MCA_pmi_lifeline_timeout=4")
		ranks := strings.Join(l.hosts[1].processes("failing"), " ")
		l.hosts[1].sh(t, "kill -STOP "+ranks)
		time.Sleep(5 * time.Second)
		require.Len(t, l.hosts[0].processes("failing"), 2)
		l.hosts[1].sh(t, "kill -CONT "+ranks)

		plugIn := l.unplug(t)
		for _, m := range l.hosts {
			require.Eventually(t, func() bool { return len(m.processes("failing")) == 0 }, patience, 50*time.Millisecond)
		}
		plugIn() // The launcher itself may wait for the host.
		r := job.Wait()
		require.NotZero(t, r.Status, r)
		require.Regexp(t, "rank [23] on h2 ended without finalizing, or cannot be reached", r.Stderr, "by whichever lifeline gives up first")
	})
}
