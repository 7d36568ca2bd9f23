package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/boot/frame"
)

const (
	// orphanGrace is how long a rank that has lost mpirun may act on that before it is ended.
	orphanGrace = 500 * time.Millisecond
	// stateLimit is how long a report waits for the rank's own account, which a deadlock may block.
	stateLimit = time.Second
	maxStacks  = 4 << 20
)

// A supervised rank runs under Starling's mpirun, which watches the job and speaks for it.
type supervised struct {
	*process
	control *os.File
	closed  atomic.Bool
	tasks   sync.WaitGroup
	lost    sync.Once
}

func supervise(p *process, control *os.File) *supervised {
	s := &supervised{process: p, control: control}
	s.tasks.Go(s.listen)
	return s
}

func (s *supervised) listen() {
	for {
		f, err := frame.Read(s.control)
		switch {
		case s.closed.Load():
			return
		case err != nil:
			time.AfterFunc(orphanGrace, func() { os.Exit(1) })
			go s.fail(NoRank, errors.New("mpirun is gone"))
			return
		case f.Kind == frame.Failed:
			go s.fail(f.Rank, errors.New(string(f.Data))) // the watcher may block, or call Close
		case f.Kind == frame.Query:
			s.tasks.Go(func() { s.report(f.Num == 1) })
		}
	}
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

// Fence waits for mpirun's answer even once the job has failed: one always comes, and a barrier
// that was passed counts, though a quicker rank has failed since. The cause of a refusal comes by
// the other socket, so it may be read a moment later.
func (s *supervised) Fence(ctx context.Context) error {
	patient, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if s.failed.Err() == nil {
			cancel()
		}
	})()
	err := s.client.Barrier(patient)
	if errors.Is(err, context.Canceled) {
		return ctx.Err()
	}
	if err != nil && !s.closed.Load() {
		select {
		case <-s.failed.Done():
		case <-ctx.Done():
		case <-time.After(orphanGrace):
		}
	}
	return s.blame(err)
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
		err = s.client.Finalize()
	} else {
		_ = s.send(frame.Left, 0, "")
	}
	s.client.Close()
	s.control.Close()
	s.tasks.Wait()
	return err
}
