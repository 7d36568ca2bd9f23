package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/mca"
)

const (
	// abortPause lets the survivors hear of a failure and the launcher pass on its message, which
	// Hydra drops if an abort follows at once.
	abortPause = 200 * time.Millisecond
	// causeWait is how long a rank that lost a peer waits to hear the first cause.
	causeWait = 700 * time.Millisecond
	// neighbourWait is how long the report of a death may take to come round the ring.
	neighbourWait = 400 * time.Millisecond
	// killWait is how long a rank that asked for an abort waits to be killed.
	killWait = time.Second
)

// A pmiConn is the Conn of a rank under srun or Hydra, which let survivors wait for ever. So the ranks form a ring
// of idle connections, the lifelines. One that ends without a Goodbye means a death: a Failed frame goes round the
// ring, and the ranks ask the launcher to abort.
type pmiConn struct {
	*process
	previous, next *lifeline // They are nil if there is no ring.
	readers        sync.WaitGroup
	noticed        seenSet

	closed, lost atomic.Bool
	grace        time.Duration
	abortCalled  chan struct{}
	informed     chan struct{} // It is closed if another rank was the first to tell of a failure.
	saving       atomic.Bool   // Some rank may be saving its work.
	ending       sync.Once
}

type lifeline struct {
	net.Conn
	rank  int
	host  string
	ended chan struct{} // It is closed after the last frame is read.
}

// newPMIConn forms the ring, or aborts the job.
func newPMIConn(p *process, params *mca.Params) *pmiConn {
	c := &pmiConn{process: p, grace: Grace.In(params), informed: make(chan struct{}), abortCalled: make(chan struct{}, 1)}
	if p.size == 1 || !useLifelines.In(params) {
		return c
	}
	limit := startLimit.In(params)
	timeout := limit
	if p.rank != 0 {
		timeout += time.Second // One message is enough, if rank 0 is there to give it.
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	previous, next, err := formRing(ctx, p, params)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("not all of the %d ranks reached Init within %v: one has failed, or needs a longer %s",
			p.size, limit, startLimit.Name())
	}
	if err != nil {
		c.Abort(1, err.Error())
	}
	c.previous, c.next = previous, next
	c.readers.Go(func() { c.listen(previous) })
	c.readers.Go(func() { c.listen(next) })
	return c
}

func (c *pmiConn) listen(l *lifeline) {
	defer close(l.ended)
	for {
		f, err := frame.Read(l)
		switch {
		case err != nil && !c.closed.Load() && c.failed.Err() == nil:
			c.peerDied(l)
			return
		case err != nil, f.Kind == frame.Goodbye:
			return
		case f.Kind == frame.Failed:
			if c.end(f.Rank, frame.AbortStatus(f.Num), string(f.Data)) {
				close(c.informed)
			}
		case f.Kind == frame.Saving:
			c.announceSaving()
		case f.Kind == frame.Notice:
			c.Notice(string(f.Data))
		}
	}
}

// peerDied ends the job for a lifeline that has broken. Both of a dead rank's neighbours see that, so the one
// before it leaves the report to the one after. It reports too if no Failed frame comes, as when a link is cut and
// the other has yet to notice.
func (c *pmiConn) peerDied(l *lifeline) {
	if l == c.next {
		select {
		case <-c.failed.Done():
		case <-time.After(neighbourWait):
		}
	}
	c.reportFailure(l.rank, 1, fmt.Sprintf("rank %d on %s ended without finalizing, or cannot be reached", l.rank, l.host))
}

// send ignores errors, since the lifeline's reader gets them too.
func (l *lifeline) send(f frame.Frame) {
	if l != nil {
		_ = frame.Write(l, f)
	}
}

// end sends a failure round the ring and has the job aborted shortly. Only its first call counts.
func (c *pmiConn) end(rank, status int, text string) (first bool) {
	c.ending.Do(func() {
		first = true
		word := frame.Text(frame.Failed, rank, status, text)
		c.previous.send(word)
		c.next.send(word)
		go c.fail(rank, errors.New(text))
		c.exitSoon(status)
	})
	return first
}

func (c *pmiConn) Fence(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.failed, cancel)()
	return c.orJobFailure(c.client.Barrier(ctx))
}

// Notice passes each text once towards rank 0, which shows it.
func (c *pmiConn) Notice(text string) {
	switch {
	case !c.noticed.first(text):
	case c.rank == 0 || c.previous == nil:
		show(os.Stderr, text)
	default:
		c.previous.send(frame.Text(frame.Notice, c.rank, 0, text))
	}
}

func (c *pmiConn) Lost(peer int, cause error) {
	if c.lost.Swap(true) {
		return
	}
	time.AfterFunc(causeWait, func() {
		if !c.closed.Load() {
			c.reportFailure(peer, 1, fmt.Sprintf("rank %d on %s lost a peer: %v", c.rank, c.host, cause))
		}
	})
}

// reportFailure ends the job for a cause that this rank has found, and shows it if it is the first.
func (c *pmiConn) reportFailure(rank, status int, text string) {
	if c.failed.Err() == nil {
		show(os.Stderr, text)
	}
	c.end(rank, status, text)
}

func (c *pmiConn) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	trySend(c.abortCalled, struct{}{})
	if !c.lost.Load() || c.closed.Load() {
		text := fmt.Sprintf("rank %d on %s aborted the job with status %d", c.rank, c.host, status)
		if why != "" {
			text += ": " + why
		}
		c.reportFailure(c.rank, status, text)
	}
	for { // The timer that end has set exits the process.
		time.Sleep(time.Hour)
	}
}

func (c *pmiConn) Close(finalized bool) error {
	if !finalized && !c.closed.Load() && (c.lost.Load() || c.failed.Err() != nil) {
		// Were all to exit 0 before the abort, so would the launcher. The rank that found the failure stays
		// for it, and the others go on, since one of them may have the real cause to show.
		select {
		case <-c.informed:
		case <-time.After(causeWait + 2*abortPause):
		}
	}
	if c.closed.Swap(true) {
		return nil
	}
	if c.previous != nil {
		if finalized {
			c.sayGoodbye()
		}
		c.previous.Close()
		c.next.Close()
		c.readers.Wait()
	}
	if !finalized && !c.saving.Load() { // Hydra kills all ranks as soon as one hangs up, and this one has yet to show its panic or error.
		time.AfterFunc(killWait, func() { c.client.Close() })
		return nil
	}
	defer c.client.Close()
	return c.client.Finalize()
}

// sayGoodbye lets the notices of higher ranks pass through first.
func (c *pmiConn) sayGoodbye() {
	c.next.send(frame.Frame{Kind: frame.Goodbye})
	if c.rank < c.size-1 {
		select {
		case <-c.next.ended:
		case <-time.After(killWait):
		}
	}
	c.previous.send(frame.Frame{Kind: frame.Goodbye})
}
