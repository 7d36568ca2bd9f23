package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An agent is the local process that stands for a daemon: ssh, srun or the daemon itself.
type agent struct {
	name          string
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        tail
	exited        chan struct{}
}

func startAgent(cmd *exec.Cmd) (*agent, error) {
	a := &agent{name: filepath.Base(cmd.Path), cmd: cmd, exited: make(chan struct{})}
	if a.name == "ssh" {
		// A batch system signals all processes of a job, and ranks that save their work need the link.
		shield := []string{"sh", "-c", `trap '' HUP INT TERM USR1 USR2; exec "$0" "$@"`, cmd.Path}
		cmd.Path, cmd.Args = "/bin/sh", append(shield, cmd.Args[1:]...)
	}
	theirStdin, stdin, errIn := os.Pipe()
	stdout, theirStdout, errOut := os.Pipe()
	defer theirStdin.Close()
	defer theirStdout.Close()
	a.stdin, a.stdout = stdin, stdout
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirStdin, theirStdout, &a.stderr
	cmd.WaitDelay = 100 * time.Millisecond                // ssh's ControlPersist keeps stderr open.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for mpirun, which needs the link to act on it.
	err := errors.Join(errIn, errOut)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the result.
		close(a.exited)
	}()
	return a, nil
}

// await waits up to limit for the agent to exit, and reports whether it has.
func (a *agent) await(limit time.Duration) bool {
	select {
	case <-a.exited:
		return true
	default:
	}
	select {
	case <-a.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

func (a *agent) status() int {
	if !a.await(0) {
		return -1
	}
	return a.cmd.ProcessState.ExitCode()
}

func (a *agent) kill() {
	if !a.await(0) {
		_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL) // It fails if it has just exited.
	}
	a.stdin.Close()
	a.stdout.Close()
	<-a.exited
}

// explain adds the agent's own words to an error on its stream.
func (a *agent) explain(err error, limit time.Duration) error {
	if streamEnded(err) {
		err = fmt.Errorf("%s closed its output", a.name)
		if a.await(limit) {
			err = fmt.Errorf("%s ended (%v)", a.name, a.cmd.ProcessState)
		}
	}
	if words := a.stderr.String(); words != "" {
		return fmt.Errorf("%w: %s", err, words)
	}
	return err
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 2048
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.NewReplacer("\r", "", "\n", "\n    ").Replace(strings.TrimSpace(string(t.text)))
}
