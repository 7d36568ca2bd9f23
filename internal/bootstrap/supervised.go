package bootstrap

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

const (
	// orphanGrace is how long a rank that has lost mpirun may act on that before it is ended.
	orphanGrace = 500 * time.Millisecond
	// stateLimit is how long a report waits for the rank's own description, which a deadlock may block.
	stateLimit = time.Second
	maxStacks  = 4 << 20
)

// A supervised rank runs under Starling's mpirun, which watches the job and speaks for it. It uses
// PMI only to put and get. All else goes in frames, which wait for no answer unless they must: with
// more ranks than cores, each wait costs far more than the message.
type supervised struct {
	*process
	control *os.File
	closed  atomic.Bool
	tasks   sync.WaitGroup
	lost    sync.Once
	initPMI func() error

	contributions chan [][]byte    // Rank 0 gets those of the modex under way.
	fenceReplies  chan frame.Frame // It takes the Release or FenceFailed of the fence under way.
	disconnected  chan struct{}    // It is closed when no more frames can come.
}

func supervise(p *process, control *os.File, env environment) (Conn, error) {
	p.node = p.network + "/" + env.get(frame.NodeVar)
	s := &supervised{process: p, control: control,
		contributions: make(chan [][]byte, 1), fenceReplies: make(chan frame.Frame, 1), disconnected: make(chan struct{})}
	s.initPMI = sync.OnceValue(func() error { return p.client.Init(context.Background()) })
	if s.send(frame.Joined, os.Getpid(), "") != nil {
		control.Close()
		return nil, fmt.Errorf("mpirun has closed its connection: %s", oneProgram)
	}
	s.tasks.Go(s.listen)
	return s, nil
}

func (s *supervised) listen() {
	defer close(s.disconnected)
	var contributions [][]byte
	for frames := bufio.NewReaderSize(s.control, frame.ReadAhead); ; {
		f, err := frame.Read(frames)
		switch {
		case s.closed.Load():
			return
		case err != nil:
			time.AfterFunc(orphanGrace, func() { os.Exit(1) })
			go s.fail(NoRank, errors.New("mpirun is gone"))
			return
		case f.Kind == frame.Failed:
			go s.fail(f.Rank, errors.New(string(f.Data))) // The watcher may block, or call Close.
		case f.Kind == frame.Query:
			s.tasks.Go(func() { s.report(f.Num == 1) })
		case f.Kind == frame.Release, f.Kind == frame.FenceFailed:
			trySend(s.fenceReplies, f)
		case f.Kind == frame.Contribution:
			if contributions = append(contributions, f.Data); len(contributions) == s.size {
				trySend(s.contributions, contributions)
				contributions = nil
			}
		}
	}
}

// trySend never blocks. A channel is full only if its fence was given up.
func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *supervised) Put(key string, value []byte) error {
	if err := s.initPMI(); err != nil {
		return s.orJobFailure(err)
	}
	return s.process.Put(key, value)
}

func (s *supervised) Get(rank int, key string) ([]byte, error) {
	if err := s.initPMI(); err != nil {
		return nil, s.orJobFailure(err)
	}
	return s.process.Get(rank, key)
}

func (s *supervised) report(withStacks bool) {
	var stacks []byte
	if withStacks {
		stacks = make([]byte, maxStacks)
		stacks = stacks[:runtime.Stack(stacks, true)]
	}
	described := make(chan string, 1)
	go func() { described <- s.describe() }()
	var state string
	select {
	case state = <-described:
	case <-time.After(stateLimit):
	}
	_ = s.send(frame.Report, 0, state+"\x00"+string(stacks))
}

// send fails only if mpirun is gone, which listen acts on.
func (s *supervised) send(kind frame.Kind, num int, text string) error {
	return frame.Write(s.control, frame.Text(kind, s.rank, num, text))
}

func (s *supervised) Lost(peer int, cause error) {
	s.lost.Do(func() { _ = s.send(frame.Lost, peer, fmt.Sprint(cause)) })
}

func (s *supervised) Notice(text string) { _ = s.send(frame.Notice, 0, text) }

func (s *supervised) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	if s.send(frame.Abort, status, why) != nil && s.failed.Err() == nil {
		show(os.Stderr, (&AbortError{s.rank, status, why}).Error())
	}
	os.Exit(status)
}

func (s *supervised) Close(finalized bool) (err error) {
	if s.closed.Swap(true) {
		return nil
	}
	if finalized {
		err = s.send(frame.Finalized, 0, "")
	} else {
		_ = s.send(frame.Left, 0, "")
	}
	// A wrapper may still hold the socket. This way its next program cannot join in this one's name.
	if raw, err := s.control.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
	s.client.Close()
	s.control.Close()
	s.tasks.Wait()
	return err
}
