package daemon

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// startAll starts the host's ranks, and says how many it did. It checks every program first.
func (d *daemon) startAll(spec *protocol.Spec) (int, *startError) {
	d.address = d.listen()
	programs := make([]*program, len(spec.Apps))
	for _, r := range spec.Ranks {
		if programs[r.App] == nil {
			var failed *startError
			if programs[r.App], failed = d.prepare(spec, r.App); failed != nil {
				failed.rank = r.Rank
				return 0, failed
			}
		}
	}
	if err := d.budgetDescriptors(spec); err != nil {
		return 0, &startError{err, spec.Ranks[0].Rank, 1}
	}
	if len(spec.Ranks) > runtime.NumCPU() {
		raiseTimerSlack()
	}
	if d.Dedicated { // A rank then has the mark before it can fork.
		own := d.groups.mark.put(self)
		defer own.put(self)
	}
	var binder binder
	defer binder.restore()
	for local, r := range spec.Ranks {
		if err := binder.bind(r.CPUs); err != nil {
			return local, &startError{fmt.Errorf("cannot bind to CPUs %v: %w; try --bind-to none", r.CPUs, err), r.Rank, 1}
		}
		if err := d.start(spec, local, programs[r.App]); err != nil {
			failed := cannotRun(err)
			failed.rank = r.Rank
			return local, failed
		}
	}
	return len(spec.Ranks), nil
}

func (d *daemon) start(spec *protocol.Spec, local int, p *program) error {
	r := &rank{Rank: spec.Ranks[local], daemon: d, exited: make(chan struct{})}
	var ends descriptorPairs
	files := r.connect(&ends, spec.Merge)
	defer closeAll(&ends.theirs)
	if ends.err != nil {
		closeAll(&ends.ours)
		return ends.err
	}
	pidFD := -1
	pid, err := syscall.ForkExec(p.file, p.argv, &syscall.ProcAttr{
		Dir: p.dir, Env: p.environ(r.Rank, local), Files: files, Sys: rankAttributes(&pidFD, d.fewDescriptors)})
	if err != nil {
		closeAll(&ends.ours)
		if errors.Is(err, syscall.ENOENT) {
			return fmt.Errorf("%s: its interpreter or loader is missing: %w", p.file, err)
		}
		return fmt.Errorf("%s: %w", p.file, err)
	}
	d.groups.add(pid)
	d.ranks[r.Rank.Rank] = r
	d.Report(frame.Frame{Kind: protocol.Started, Rank: r.Rank.Rank, Num: pid})
	r.server = pmi1.Server{Space: "starling", App: r.App, Universe: spec.Universe, Backend: backend{d.store, r.Rank.Rank}}
	r.pid = pid
	r.monitor(pidFD)
	return nil
}

// connect makes the rank's pipes and sockets, and returns its table of descriptors.
func (r *rank) connect(ends *descriptorPairs, merge bool) []uintptr {
	files := make([]uintptr, frame.ControlFD+1)
	for i := range files {
		files[i] = ^uintptr(0) // ForkExec closes such a descriptor.
	}
	switch {
	case r.Stdin:
		r.stdin, files[0] = ends.pipeTo()
		r.input = protocol.NewQueue[chunk]()
	case r.InheritsStdin && r.daemon.Stdin != nil:
		files[0] = r.daemon.Stdin.Fd()
	default:
		files[0] = ends.nothing()
	}
	for fd := 1; fd <= 2; fd++ {
		if fd == 2 && merge {
			files[2] = files[1]
			break
		}
		out := &outputStream{source: protocol.SourceOf(r.Rank.Rank, fd == 2), acked: make(chan struct{}, 1)}
		out.pipe, files[fd] = ends.pipeFrom()
		r.outputs = append(r.outputs, out)
	}
	var c *connection
	c, files[frame.PMIFD], files[frame.ControlFD] = newConnection(ends)
	r.connection.Store(c)
	return files
}

// descriptorPairs collects both ends of what it opens, and the first error. Our ends do not block a thread.
type descriptorPairs struct {
	ours, theirs []*os.File
	err          error
}

func (p *descriptorPairs) keep(ours, theirs *os.File, err error) (*os.File, uintptr) {
	if err != nil {
		p.err = err
		return nil, 0
	}
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, theirs)
	return ours, theirs.Fd() // Fd makes their end a blocking one.
}

func (p *descriptorPairs) pipeFrom() (*os.File, uintptr) { return p.keep(os.Pipe()) }

func (p *descriptorPairs) pipeTo() (*os.File, uintptr) {
	r, w, err := os.Pipe()
	return p.keep(w, r, err)
}

func (p *descriptorPairs) nothing() uintptr {
	null, err := os.Open(os.DevNull)
	_, fd := p.keep(nil, null, err)
	return fd
}

func (p *descriptorPairs) socket() (*os.File, uintptr) {
	syscall.ForkLock.RLock() // Not every system can create them close-on-exec.
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return p.keep(nil, nil, os.NewSyscallError("socketpair", err))
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // It cannot fail on a new socket.
	return p.keep(os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil)
}

func closeAll(files *[]*os.File) {
	for _, f := range *files {
		f.Close()
	}
}
