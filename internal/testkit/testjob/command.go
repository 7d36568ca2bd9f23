package testjob

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// DefaultLimit is how long a command may take, unless it says otherwise.
const DefaultLimit = 2 * time.Minute

// A Command is a command line to run.
type Command struct {
	// Args[0] is "mpirun" or "oshrun" for the built launcher, or any other program, such as a
	// wrapper that is given Build(t, "cmd/mpirun").
	Args []string
	// Env is added to the test's environment, from which whatever could steer a job is removed.
	Env   []string
	Dir   string
	Stdin io.Reader
	Limit time.Duration // Past it the command is killed, and the test fails.
	Merge bool          // Standard error goes to standard output, where Await sees it.
}

// Mpirun runs mpirun with some arguments, to its end.
func Mpirun(t testing.TB, args ...string) Result {
	t.Helper()
	return Command{Args: append([]string{"mpirun"}, args...)}.Run(t)
}

// Run runs the command to its end.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// A Job is a command that has started. It is killed if the test ends first.
type Job struct {
	t              testing.TB
	cmd            *exec.Cmd
	mark           string   // It is an entry in the environment of each of the job's processes.
	older          []string // These processes were there before it.
	deadline       time.Time
	linger         time.Duration
	stdout, stderr *transcript
	ended          chan struct{}
	err            error // It comes from cmd.Wait, once ended is closed.
}

// Start starts the command in a process group of its own.
func (c Command) Start(t testing.TB) *Job {
	t.Helper()
	program := c.Args[0]
	if program == "mpirun" || program == "oshrun" {
		program = Build(t, "cmd/"+program)
	}
	j := &Job{
		t:        t,
		cmd:      exec.Command(program, c.Args[1:]...),
		mark:     "OMPI_STARLING_TEST_JOB=" + rand.Text(), // OMPI_ variables also reach remote ranks.
		older:    processFolders(),
		deadline: time.Now().Add(cmp.Or(c.Limit, DefaultLimit)),
		linger:   lingerLimit,
		stdout:   newTranscript(),
		stderr:   newTranscript(),
		ended:    make(chan struct{}),
	}
	j.cmd.Env = slices.Concat(cleanEnvironment(), c.Env, []string{j.mark})
	j.cmd.Dir, j.cmd.Stdin, j.cmd.Stdout, j.cmd.Stderr = c.Dir, c.Stdin, j.stdout, j.stderr
	if c.Merge {
		j.cmd.Stderr = j.stdout
	}
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	j.cmd.WaitDelay = lingerLimit
	if err := j.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		j.err = j.cmd.Wait()
		close(j.ended)
	}()
	t.Cleanup(j.kill)
	return j
}

// cleanEnvironment keeps the settings of whoever runs the tests, and of a batch job that they run
// in, away from the jobs.
func cleanEnvironment() []string {
	steering := []string{"OMPI_", "PRTE_", "PMI", "MPIEXEC_", "STARLING_MCA_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE=", "GOMAXPROCS=", "SHMEM_", "SMA_"}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(steering, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	// A program with the race detector otherwise sleeps for a second as it exits.
	return append(env, "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
}

// Pid returns the command's process id.
func (j *Job) Pid() int { return j.cmd.Process.Pid }

// Signal sends a signal to the command alone.
func (j *Job) Signal(s os.Signal) {
	j.t.Helper()
	if err := j.cmd.Process.Signal(s); err != nil {
		j.t.Fatalf("sending %v: %v\n%s", s, err, j.soFar())
	}
}

// Await waits until text has appeared count times on standard output, and returns all of that so far.
func (j *Job) Await(text string, count int) string {
	j.t.Helper()
	limit := time.After(time.Until(j.deadline))
	for ended := false; ; {
		out := j.stdout.String()
		if strings.Count(out, text) >= count {
			return out
		}
		if ended {
			j.t.Fatalf("%q did not appear %d times\n%s", text, count, j.soFar())
		}
		select {
		case <-j.stdout.grew:
		case <-j.ended:
			ended = true
		case <-limit:
			ended = true
		}
	}
}

// Wait waits for the command to end. The test fails if it takes too long, or leaves a process behind.
func (j *Job) Wait() Result {
	j.t.Helper()
	select {
	case <-j.ended:
	case <-time.After(time.Until(j.deadline)):
		j.t.Fatalf("the command did not end in time\n%s", j.soFar())
	}
	r := j.soFar()
	if left := j.survivors(); len(left) > 0 {
		j.t.Fatalf("processes outlived the command: %v\n%s", left, r)
	}
	if _, exited := errors.AsType[*exec.ExitError](j.err); j.err != nil && !exited {
		j.t.Fatalf("%v\n%s", j.err, r)
	}
	return r
}

func (j *Job) soFar() Result {
	r := Result{t: j.t, args: j.cmd.Args, Status: -1, Stdout: j.stdout.String(), Stderr: j.stderr.String()}
	select {
	case <-j.ended:
		status := j.cmd.ProcessState.Sys().(syscall.WaitStatus)
		if r.Status, r.Killed = status.ExitStatus(), status.Signaled(); r.Killed {
			r.Status = 128 + int(status.Signal())
		}
	default:
	}
	return r
}

func (j *Job) kill() {
	_ = j.cmd.Process.Kill() // It has usually ended.
	if j.t.Failed() {        // Otherwise Wait has found none, or they end with their launcher.
		for _, p := range j.Processes() {
			_ = syscall.Kill(p.Pid, syscall.SIGKILL)
		}
	}
	<-j.ended
}
