package node

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/boot/frame"
	"github.com/starling-mpi/starling/internal/launch/stream"
	"github.com/starling-mpi/starling/internal/pmi"
)

const (
	chunkSize = 32 << 10
	// maxLeftover is more than a pipe or socket holds. It ends the reading of one that some
	// detached process keeps filling.
	maxLeftover = 16 << 20
)

// A rank is a running process, and our ends of its descriptors.
type rank struct {
	stream.Rank
	node *node

	pmi, control *os.File
	outbox       outbox // writes to control
	stdin        *os.File
	input        *stream.Queue[[]byte]
	outlets      []*outlet
}

// An outlet carries a rank's stdout or stderr.
type outlet struct {
	source stream.Source
	pipe   *os.File
	unseen atomic.Int64 // bytes that mpirun has yet to show
	shown  chan struct{}
}

func (r *rank) report(kind frame.Kind, num int, data []byte) {
	r.node.Report(frame.Frame{Kind: kind, Rank: r.Rank.Rank, Num: num, Data: data})
}

// attend looks after the process until it ends.
func (r *rank) attend(pid, pidFD int, server pmi.Server) {
	n := r.node
	for _, out := range r.outlets {
		n.writing.Go(func() { out.forward(n) })
	}
	if r.input != nil {
		n.tasks.Go(r.supply)
	}
	var talking sync.WaitGroup
	talking.Go(r.relay)
	talking.Go(func() {
		defer r.pmi.Close()
		if err := server.Serve(&remainder{file: r.pmi}, r.pmi); err != nil {
			r.report(stream.Refused, 1, []byte(err.Error()))
		}
	})
	n.running.Go(func() {
		awaitEnd(pidFD)
		status, signal := await(pid)
		// What the rank said comes before its exit, even if a child still holds the sockets.
		stopReading(r.pmi)
		stopReading(r.control)
		talking.Wait()
		gone := n.groups.forgetIfEmpty(pid)
		r.report(stream.Exited, status, []byte(signal))
		for !gone {
			select {
			case <-n.quit:
				return
			case <-time.After(100 * time.Millisecond):
				gone = n.groups.forgetIfEmpty(pid)
			}
		}
	})
}

// await returns a process's status as a shell gives it, and the signal that ended it, if any.
func await(pid int) (status int, signal string) {
	var wait syscall.WaitStatus
	_, err := syscall.Wait4(pid, &wait, 0, nil)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(pid, &wait, 0, nil)
	}
	switch {
	case err != nil:
		return 1, ""
	case !wait.Signaled():
		return wait.ExitStatus(), ""
	}
	signal = wait.Signal().String()
	if name := unix.SignalName(wait.Signal()); name != "" {
		signal = name + ", " + signal
	}
	return 128 + int(wait.Signal()), signal
}

// relay passes on what the rank tells mpirun.
func (r *rank) relay() {
	defer r.control.Close()
	for control := bufio.NewReaderSize(&remainder{file: r.control}, frame.ReadAhead); ; {
		f, err := frame.Read(control)
		switch f.Rank = r.Rank.Rank; {
		case err != nil:
			return
		case f.Kind == frame.Arrive:
			r.node.store.barrier(f, r.answerArrival)
		case f.Kind < frame.FirstDaemonKind:
			r.node.Report(f)
		}
	}
}

func (r *rank) answerArrival(passed bool, conclusion []byte) {
	f := frame.Frame{Kind: frame.Refusal}
	if passed {
		f = frame.Frame{Kind: frame.Release, Data: conclusion}
	}
	r.outbox.send(f.Append(nil))
}

func (r *rank) feed(data []byte) {
	switch {
	case r.input == nil:
	case len(data) == 0:
		r.input.Close()
	default:
		r.input.Put(data)
	}
}

func (r *rank) supply() {
	defer r.stdin.Close()
	for data := range r.input.All {
		if _, err := r.stdin.Write(data); err != nil {
			r.input.Close()
			r.report(stream.Consumed, -1, nil)
			return
		}
		r.report(stream.Consumed, len(data), nil)
	}
}

func (out *outlet) forward(n *node) {
	defer out.pipe.Close()
	pipe, buffer := &remainder{file: out.pipe}, make([]byte, chunkSize)
	for {
		for out.unseen.Load() >= stream.Window {
			select {
			case <-out.shown:
			case <-n.quit:
				return
			}
		}
		count, _ := pipe.Read(buffer) // nothing is read exactly when the pipe has ended
		out.unseen.Add(int64(count))
		n.Report(frame.Frame{Kind: stream.Output, Rank: int(out.source), Data: bytes.Clone(buffer[:count])})
		if count == 0 {
			return
		}
	}
}

func (r *rank) credit(source stream.Source, count int) {
	for _, out := range r.outlets {
		if out.source == source {
			out.unseen.Add(-int64(count))
			select {
			case out.shown <- struct{}{}:
			default:
			}
		}
	}
}

func (r *rank) stopStreams() {
	for _, out := range r.outlets {
		stopReading(out.pipe)
	}
	if r.input != nil {
		r.input.Close()
		r.stdin.Close()
	}
}

// A remainder reads a pipe or socket. After stopReading it gives what is there already, and ends.
type remainder struct {
	file *os.File
	late int
}

func stopReading(f *os.File) {
	_ = f.SetReadDeadline(time.Unix(1, 0)) // fails if it has been read to its end and closed
}

func (r *remainder) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := r.file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if r.late += n; err != nil || n <= 0 || r.late > maxLeftover {
		return 0, io.EOF
	}
	return n, nil
}
