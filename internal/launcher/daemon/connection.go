package daemon

import (
	"bufio"
	"os"
	"sync"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

// A connection is our ends of a rank's two sockets.
type connection struct {
	pmi, control *os.File
	outbox       outbox // It writes to control.
	readers      sync.WaitGroup
}

// newConnection also returns the rank's ends.
func newConnection(ends *descriptorPairs) (c *connection, pmi, control uintptr) {
	c = &connection{}
	c.pmi, pmi = ends.socket()
	c.control, control = ends.socket()
	c.outbox.socket = c.control
	return c, pmi, control
}

// drain returns when all that the rank has said is reported, even if a child still holds the sockets.
func (c *connection) drain() {
	stopReading(c.pmi)
	stopReading(c.control)
	c.readers.Wait()
}

func (r *rank) serve(c *connection) {
	c.readers.Go(func() { r.forwardFrames(c) })
	c.readers.Go(func() {
		defer c.pmi.Close()
		if err := r.server.Serve(&drainReader{file: c.pmi}, c.pmi); err != nil {
			r.report(protocol.Refused, 1, []byte(err.Error()))
		}
	})
}

// forwardFrames passes on what the rank tells mpirun.
func (r *rank) forwardFrames(c *connection) {
	defer c.control.Close()
	for control := bufio.NewReaderSize(&drainReader{file: c.control}, frame.ReadAhead); ; {
		f, err := frame.Read(control)
		switch f.Rank = r.Rank.Rank; {
		case err != nil:
			return
		case f.Kind == frame.Arrive:
			r.daemon.store.barrier(f, r.answerArrival)
		case f.Kind == frame.Joined:
			r.noteJoined(c, f.Num)
			r.daemon.Report(f)
		case f.Kind < frame.FirstDaemonKind:
			r.daemon.Report(f)
		}
	}
}

func (r *rank) answerArrival(passed bool, result []byte) {
	f := frame.Frame{Kind: frame.FenceFailed}
	if passed {
		f = frame.Frame{Kind: frame.Release, Data: result}
	}
	r.send(f.Append(nil))
}

func (r *rank) send(data []byte) { r.connection.Load().outbox.send(data) }

// joined is the process of a rank that has called Init.
type joined struct {
	pid   int
	ended chan struct{}
}

// running returns the rank's MPI program, or nil if none is known to be alive.
func (r *rank) running() *joined {
	if p := r.joined.Load(); p != nil && !closed(p.ended) {
		return p
	}
	return nil
}

// wrappers lists the processes above pid, up to the one that was started as the rank. It is empty if
// that is not among them.
func (r *rank) wrappers(pid int) (pids []int) {
	for pid != r.pid {
		if pid = proc.Parent(pid); pid <= 1 {
			return nil
		}
		pids = append(pids, pid)
	}
	return pids
}

// noteJoined ignores a number that is not of the rank's processes, as from another pid namespace.
func (r *rank) noteJoined(c *connection, pid int) {
	r.claimed.Store(true)
	if pid == r.pid {
		r.joined.Store(&joined{pid, r.exited})
		return
	}
	if r.wrappers(pid) == nil {
		return
	}
	p, pidFD := &joined{pid, make(chan struct{})}, watch(pid)
	r.joined.Store(p)
	go func() { // The wrapper may go on, and hold the sockets.
		awaitEnd(pidFD)
		for pidFD < 0 && proc.Parent(pid) != 0 && syscall.Kill(pid, 0) == nil && r.daemon.sleep(pollInterval) {
			continue
		}
		c.drain()
		r.report(protocol.ProgramEnded, pid, nil)
		close(p.ended)
	}()
}
