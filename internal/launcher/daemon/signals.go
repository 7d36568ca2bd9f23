package daemon

import (
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

const (
	// helperDelay is how long a rank's other processes have to write what its program gave them.
	helperDelay = 250 * time.Millisecond
	// pollInterval paces the looks at a process that is not our child.
	pollInterval = 50 * time.Millisecond
)

// IsStop reports whether a signal asks a job to end.
func IsStop(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP
}

func (d *daemon) signal(sig syscall.Signal) {
	switch {
	case IsStop(sig):
		d.stop(sig)
	case sig == syscall.SIGKILL:
		d.killed.Store(true)
		d.groups.kill(nobody)
	case sig == syscall.SIGSTOP, sig == syscall.SIGCONT:
		d.groups.signal(sig, nobody)
	default: // A wrapper or a child that does not expect it would die.
		for _, r := range d.ranks {
			if p := r.running(); p != nil {
				send(sig, p.pid)
			} else if !closed(r.exited) {
				send(sig, r.pid)
			}
		}
	}
}

func send(sig syscall.Signal, pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // It fails if it has just ended.
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stop asks the ranks to end. An MPI program may need its rank's other processes to save its work,
// such as a gzip that it writes to, so they get the signal only when it has ended.
func (d *daemon) stop(sig syscall.Signal) {
	if closed(d.stopping) {
		return
	}
	d.stopSignal = sig
	close(d.stopping)
	if d.sentinel.diedOf(sig) {
		return
	}
	spared := map[int]bool{}
	for _, r := range d.ranks {
		p := r.running()
		if p == nil {
			continue
		}
		all := withDescendants(r.pid, p.pid)
		for _, pid := range all {
			spared[pid] = true
		}
		wrappers := r.wrappers(p.pid)
		helpers := slices.DeleteFunc(all, func(pid int) bool { return pid == p.pid || slices.Contains(wrappers, pid) })
		for _, pid := range wrappers { // They come first, so that none goes on to its next command.
			if sig == syscall.SIGINT && isPython(pid) {
				// Its subprocess.run would kill the program. It must also be past reaping that, as Python
				// drops a KeyboardInterrupt that comes in Popen's finalizer.
				helpers = append(helpers, pid)
			} else {
				send(sig, pid)
			}
		}
		if sig == syscall.SIGINT && len(wrappers) > 0 && ignores(p.pid, sig) {
			send(syscall.SIGTERM, p.pid) // A shell has its background commands ignore SIGINT.
		} else {
			send(sig, p.pid)
		}
		if len(helpers) > 0 {
			d.tasks.Go(func() { d.stopAfter(p, helpers) })
		}
	}
	d.groups.signal(sig, func(pid int) bool { return spared[pid] })
}

// stopAfter signals some processes when a program has been gone for helperDelay.
func (d *daemon) stopAfter(p *joined, pids []int) {
	select {
	case <-p.ended:
	case <-d.quit:
	}
	if d.sleep(helperDelay) {
		members := d.groups.members() // The number of one that has ended may be another's by now.
		send(d.stopSignal, slices.DeleteFunc(pids, func(pid int) bool { return !slices.Contains(members, pid) })...)
	}
}

// sleep reports false if the orders end first.
func (d *daemon) sleep(delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-d.quit:
		return false
	}
}

// awaitOrphans waits for the processes that catch the signal which has killed their wrappers. Where
// ranks use MPI, their programs are known and have been waited for.
func (d *daemon) awaitOrphans() {
	if !closed(d.stopping) {
		return
	}
	for _, r := range d.ranks {
		if r.joined.Load() != nil {
			return
		}
	}
	catches := func(pid int) bool { return handles(pid, d.stopSignal) }
	for first := true; !d.killed.Load() && slices.ContainsFunc(d.groups.members(), catches); first = false {
		if first {
			d.Report(frame.Frame{Kind: protocol.Orphans})
		}
		if !d.sleep(pollInterval) {
			return
		}
	}
}

// A sentinel is a process that does nothing. Slurm signals every process of a step, so if a signal
// has killed the sentinel, the ranks have had it too. A second one would kill a program that catches
// only the first. A nil *sentinel never dies.
type sentinel struct {
	cmd   *exec.Cmd
	cause atomic.Int32
	ended chan struct{}
}

func startSentinel() *sentinel {
	s := &sentinel{cmd: exec.Command("/bin/sh", "-c", "trap '' USR1 USR2 ALRM; read -r line"), ended: make(chan struct{})}
	s.cmd.Env, s.cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := s.cmd.StdinPipe(); err != nil || s.cmd.Start() != nil {
		return nil
	}
	go func() {
		defer close(s.ended)
		if s.cmd.Wait() != nil && s.cmd.ProcessState != nil {
			s.cause.Store(int32(s.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()))
		}
	}()
	return s
}

func (s *sentinel) diedOf(sig syscall.Signal) bool { return s != nil && s.cause.Load() == int32(sig) }

func (s *sentinel) close() {
	if s != nil {
		_ = s.cmd.Process.Kill() // It fails if it has died.
		<-s.ended
	}
}
