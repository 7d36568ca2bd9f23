package daemon

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

const (
	chunkSize = 32 << 10
	// maxLeftover is more than a pipe or socket holds. It ends the reading of one that some
	// detached process keeps filling.
	maxLeftover = 16 << 20
	// signalSkew is how long mpirun may take to act on a signal that a batch system sends to all processes.
	signalSkew = time.Second
)

// A rank is a running process, and our ends of its descriptors.
type rank struct {
	protocol.Rank
	daemon *daemon

	pid    int
	exited chan struct{} // It is closed when that process has ended.

	server     pmi1.Server
	connection atomic.Pointer[connection]
	claimed    atomic.Bool // A program has the connection, and no other may have a new one.
	joined     atomic.Pointer[joined]
	failure    atomic.Pointer[[]byte] // It is the Failed frame that the rank was sent.

	stdin   *os.File
	input   *protocol.Queue[chunk]
	unread  atomic.Int64 // This many bytes wait in input.
	outputs []*outputStream
}

// An outputStream carries a rank's stdout or stderr.
type outputStream struct {
	source  protocol.Source
	pipe    *os.File
	unacked atomic.Int64 // mpirun has yet to show this many bytes.
	acked   chan struct{}
}

func (r *rank) report(kind frame.Kind, num int, data []byte) {
	r.daemon.Report(frame.Frame{Kind: kind, Rank: r.Rank.Rank, Num: num, Data: data})
}

// monitor looks after the process until it ends.
func (r *rank) monitor(pidFD int) {
	d := r.daemon
	for _, out := range r.outputs {
		d.writing.Go(func() { out.forward(d) })
	}
	if r.input != nil {
		d.tasks.Go(r.writeInput)
	}
	r.serve(r.connection.Load())
	d.running.Go(func() {
		awaitEnd(pidFD)
		status, signal := await(r.pid)
		close(r.exited)
		r.outliveWrapper(status)
		r.connection.Load().drain() // What the rank said comes before its exit.
		gone := d.groups.forgetIfEmpty(r.pid)
		r.report(protocol.Exited, status, []byte(signal))
		for !gone && d.sleep(2*pollInterval) {
			gone = d.groups.forgetIfEmpty(r.pid)
		}
	})
}

// outliveWrapper waits for a program that saves its work, after the request to stop has ended its wrapper.
func (r *rank) outliveWrapper(status int) {
	p := r.running()
	if p == nil {
		return
	}
	if IsStop(syscall.Signal(status - 128)) {
		select {
		case <-r.daemon.stopping:
		case <-p.ended:
		case <-time.After(signalSkew):
		}
	}
	if closed(r.daemon.stopping) {
		select {
		case <-p.ended:
		case <-r.daemon.quit:
		}
	}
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

func (out *outputStream) forward(d *daemon) {
	defer out.pipe.Close()
	pipe, buffer := &drainReader{file: out.pipe}, make([]byte, chunkSize)
	for {
		for out.unacked.Load() >= protocol.Window {
			select {
			case <-out.acked:
			case <-d.quit:
				return
			}
		}
		count, _ := pipe.Read(buffer) // Nothing is read exactly when the pipe has ended.
		out.unacked.Add(int64(count))
		d.Report(frame.Frame{Kind: protocol.Output, Rank: int(out.source), Data: bytes.Clone(buffer[:count])})
		if count == 0 {
			return
		}
	}
}

func (r *rank) credit(source protocol.Source, count int) {
	for _, out := range r.outputs {
		if out.source == source {
			out.unacked.Add(-int64(count))
			select {
			case out.acked <- struct{}{}:
			default:
			}
		}
	}
}

func (r *rank) stopStreams() {
	for _, out := range r.outputs {
		stopReading(out.pipe)
	}
	if r.input != nil {
		r.input.Close()
		r.stdin.Close()
	}
}

// A drainReader reads a pipe or socket. After stopReading it gives what is there already, and ends.
type drainReader struct {
	file *os.File
	late int
}

func stopReading(f *os.File) {
	_ = f.SetReadDeadline(time.Unix(1, 0)) // It fails if it has been read to its end and closed.
}

func (r *drainReader) Read(p []byte) (int, error) {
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
