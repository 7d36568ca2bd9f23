package mpirun

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
)

const (
	// orphanGrace is how long a rank that has lost mpirun may act on that before it is ended.
	orphanGrace = 500 * time.Millisecond
	// stateLimit is how long a report waits for the rank's own description, which a deadlock may block.
	stateLimit = time.Second
	maxStacks  = 4 << 20
)

// A conn uses PMI only to put and get. All else goes in frames, which wait for no answer unless they must: with
// more ranks than cores, each wait costs far more than the message.
type conn struct {
	bootstrap.Locality
	*pmi1.Store
	*bootstrap.Hooks
	client  *pmi1.Client
	control *os.File
	closed  atomic.Bool
	tasks   sync.WaitGroup
	lost    sync.Once
	initPMI func() error

	contributions chan [][]byte    // Rank 0 gets those of the modex under way.
	fenceReplies  chan frame.Frame // It takes the Release or FenceFailed of the fence under way.
	disconnected  chan struct{}    // It is closed when no more frames can come.
}

func (c *conn) listen() {
	defer close(c.disconnected)
	var contributions [][]byte
	for frames := bufio.NewReaderSize(c.control, frame.ReadAhead); ; {
		f, err := frame.Read(frames)
		switch {
		case c.closed.Load():
			return
		case err != nil:
			time.AfterFunc(orphanGrace, func() { os.Exit(1) })
			go c.Fail(bootstrap.NoRank, errors.New("mpirun is gone"))
			return
		case f.Kind == frame.Failed:
			go c.Fail(f.Rank, errors.New(string(f.Data))) // The watcher may block, or call Close.
		case f.Kind == frame.Query:
			c.tasks.Go(func() { c.report(f.Num == 1) })
		case f.Kind == frame.Release, f.Kind == frame.FenceFailed:
			trySend(c.fenceReplies, f)
		case f.Kind == frame.Contribution:
			if contributions = append(contributions, f.Data); len(contributions) == c.Size() {
				trySend(c.contributions, contributions)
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

func (c *conn) Put(key string, value []byte) error {
	if err := c.initPMI(); err != nil {
		return c.OrFailure(err)
	}
	return c.Store.Put(key, value)
}

func (c *conn) Get(rank int, key string) ([]byte, error) {
	if err := c.initPMI(); err != nil {
		return nil, c.OrFailure(err)
	}
	return c.Store.Get(rank, key)
}

func (c *conn) report(withStacks bool) {
	var stacks []byte
	if withStacks {
		stacks = make([]byte, maxStacks)
		stacks = stacks[:runtime.Stack(stacks, true)]
	}
	described := make(chan string, 1)
	go func() { described <- c.State() }()
	var state string
	select {
	case state = <-described:
	case <-time.After(stateLimit):
	}
	_ = c.send(frame.Report, 0, state+"\x00"+string(stacks))
}

// send fails only if mpirun is gone, which listen acts on.
func (c *conn) send(kind frame.Kind, num int, text string) error {
	return frame.Write(c.control, frame.Text(kind, c.Rank(), num, text))
}

func (c *conn) Lost(peer int, cause error) {
	c.lost.Do(func() { _ = c.send(frame.Lost, peer, fmt.Sprint(cause)) })
}

func (c *conn) Notice(text string) { _ = c.send(frame.Notice, 0, text) }

func (c *conn) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	if c.send(frame.Abort, status, why) != nil && c.Failed.Err() == nil {
		bootstrap.Show(os.Stderr, (&bootstrap.AbortError{Rank: c.Rank(), Status: status, Why: why}).Error())
	}
	os.Exit(status)
}

func (c *conn) Close(finalized bool) (err error) {
	if c.closed.Swap(true) {
		return nil
	}
	if finalized {
		err = c.send(frame.Finalized, 0, "")
	} else {
		_ = c.send(frame.Left, 0, "")
	}
	// A wrapper may still hold the socket. This way its next program cannot join in this one's name.
	if raw, err := c.control.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
	c.client.Close()
	c.control.Close()
	c.tasks.Wait()
	return err
}
