package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// parent starts children that have no environment: in its group, in a group of their own, and in a
// session of their own. When it gets USR1 it does as its argument says.
func parent(_ context.Context, world *mpi.Comm) error {
	told := make(chan os.Signal, 1)
	signal.Notify(told, syscall.SIGUSR1)
	var pids []any
	for _, attributes := range []syscall.SysProcAttr{{}, {Setpgid: true}, {Setsid: true}} {
		child := exec.Command("sleep", "60")
		child.Env, child.SysProcAttr = []string{}, &attributes
		if err := child.Start(); err != nil {
			return err
		}
		pids = append(pids, child.Process.Pid)
	}
	fmt.Println(append(pids, "ready")...)
	<-told
	if err := world.Barrier(); err != nil || os.Args[1] == "fail" {
		return errors.Join(err, errors.New("on purpose"))
	}
	if i := slices.IndexFunc(pids, func(pid any) bool { return !alive(pid.(int)) }); i >= 0 {
		return fmt.Errorf("child %d has died", i)
	}
	return nil
}

// alive reports whether a process exists, and is no zombie.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z")
}

func TestChildrenEndWithTheJob(t *testing.T) {
	testenv.NeedLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		for _, tc := range []struct {
			deed   string
			signal syscall.Signal
			status int
		}{{"fail", syscall.SIGUSR1, 1}, {"succeed", syscall.SIGUSR1, 0}, {"wait", syscall.SIGKILL, 137}} {
			// USR1 would kill the shell, if it got it.
			j := startReady(t, on, append(shell(`"$0" "$1"; exit $?`), testjob.Program(t, "parent"), tc.deed)...)
			j.Signal(tc.signal)
			for _, line := range j.Wait().Exits(tc.status).Lines() {
				for i, word := range strings.Fields(line)[:3] {
					pid, _ := strconv.Atoi(word)
					if i == 2 && tc.status == 0 {
						require.True(t, alive(pid), "a job that succeeds may leave a daemon")
						require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
					}
					eventually(t, func() bool { return !alive(pid) }, "child %d after %s", i, tc.deed)
				}
			}
		}
	})
}

func TestJobsWithinAJob(t *testing.T) {
	testenv.NeedLinux(t)
	t.Parallel()
	// The first job leaves a daemon. The second fails, and must end only its own processes.
	const jobs = `pid=$("$0" -np 1 sh -c 'setsid sleep 60 >&- 2>&- & echo $!; until read -r _ name _ </proc/$!/stat && [ $name = "(sleep)" ]; do :; done')
		"$0" -np 1 false; echo $pid ready; sleep 60`
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		j := oneMachine.command(append(shell(jobs, "-np", "1"), testjob.Build(t, "cmd/mpirun"))...).Start(t)
		pid, err := strconv.Atoi(strings.Fields(j.Await("ready\n", 1))[0])
		require.NoError(t, err)
		require.True(t, alive(pid))
		j.Signal(sig)
		j.Wait().Exits(128 + int(sig))
		eventually(t, func() bool { return !alive(pid) }, sig)
	}
}

// wrap runs its arguments without the descriptors that it has inherited, as Python's subprocess does.
func wrap() {
	for fd := 3; fd < 64; fd++ {
		syscall.CloseOnExec(fd)
	}
	child := exec.Command(os.Args[1], os.Args[2:]...)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	if child.Run() != nil {
		os.Exit(child.ProcessState.ExitCode())
	}
}

func TestWrapperThatClosesDescriptors(t *testing.T) {
	testenv.NeedLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		wrap, sum := testjob.Program(t, "wrap"), testjob.Program(t, "sum")
		require.Equal(t, []string{"0 6 []", "1 6 []", "2 6 []", "3 6 []"}, on.run(t, wrap, sum).OK().Lines())
		on.run(t, append(shell(`"$0" && "$0"`, "-np", "1", wrap), sum)...).Exits(1, "one MPI program a rank")
	})
}

func TestExecAgentIsGivenTheProgramsFile(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		dir := folder(t, "mine", "#!/bin/sh\necho $A $1\n")
		r := on.run(t, "--rtos", "exec-agent=env A=1", "--wdir", dir, "-np", "1", "mine", "2")
		require.Equal(t, "1 2\n", r.OK().Stdout)
	})
}

func TestOnlyARanksDescendantCanJoinForIt(t *testing.T) {
	testenv.NeedLinux(t)
	t.Parallel()
	j := oneMachine.command(shell("env | grep -e ^PMI -e ^STARLING_; echo ready; exec sleep 600", "-np", "1")...).Start(t)
	variables := strings.Fields(strings.TrimSuffix(j.Await("ready\n", 1), "ready\n"))
	testjob.Command{Args: []string{testjob.Program(t, "sum")}, Env: variables}.Run(t).Exits(1, "only to a process that a rank has started")
	j.Signal(syscall.SIGTERM)
	j.Wait().Exits(143)
}

func TestWrapperThatOutlivesItsProgram(t *testing.T) {
	testenv.NeedLinux(t)
	t.Parallel()
	r := twoHosts.run(t, append(shell(`"$0" "at work" "exit 5"; sleep 600`), testjob.Program(t, "misbehave"))...)
	r.Exits(1, "the program of rank 2 on b", "without calling Finalize")
}

func printProcs(context.Context, *mpi.Comm) error {
	fmt.Println(runtime.GOMAXPROCS(0))
	return nil
}

func TestRankThatAnotherBindsToOneCPUHasTwoPs(t *testing.T) {
	testenv.NeedTools(t, "taskset")
	t.Parallel()
	const bound = `exec taskset -c $(sed -n 's/^Cpus_allowed_list:.\([0-9]*\).*/\1/p' /proc/self/status) "$0"`
	for setting, want := range map[string]string{"unset GOMAXPROCS; ": "2\n", "GOMAXPROCS=1; ": "1\n"} {
		require.Equal(t, want, oneMachine.run(t, append(shell(setting+bound, "-np", "1"), testjob.Program(t, "procs"))...).OK().Stdout)
	}
}
