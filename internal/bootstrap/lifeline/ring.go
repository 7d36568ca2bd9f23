// Package lifeline supervises a job whose launcher lets survivors wait for ever, as srun and Hydra do.
//
// The ranks form a ring of idle connections, the lifelines. One that ends without a Goodbye means a death: a Failed
// frame goes round the ring, and the ranks ask the launcher to abort.
package lifeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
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

// A Rank is the part of a bootstrap.Conn by which the ring is formed.
type Rank interface {
	bootstrap.Locality
	bootstrap.Exchange
}

// A Launcher is told how a rank ends.
type Launcher interface {
	// Abort asks for all ranks to be killed, even while a Fence waits.
	Abort(status int) error
	// Finalize says that this rank ends in good order.
	Finalize() error
	Close() error
}

// A ring is the Supervisor of one rank.
type ring struct {
	*bootstrap.Hooks
	self           Rank
	launcher       Launcher
	previous, next *lifeline // They are nil if there is no ring.
	readers        sync.WaitGroup
	noticed        bootstrap.Seen

	closed, lost atomic.Bool
	grace        time.Duration
	abortCalled  chan struct{}
	informed     chan struct{} // It is closed if another rank was the first to tell of a failure.
	saving       atomic.Bool   // Some rank may be saving its work.
	ending       sync.Once
}

// Form forms the ring, which takes two fences, or aborts the job. Failures are reported to hooks.
func Form(self Rank, launcher Launcher, hooks *bootstrap.Hooks, params *mca.Params) bootstrap.Supervisor {
	r := &ring{Hooks: hooks, self: self, launcher: launcher, grace: bootstrap.Grace.In(params),
		informed: make(chan struct{}), abortCalled: make(chan struct{}, 1)}
	if self.Size() == 1 || !useLifelines.In(params) {
		return r
	}
	limit := StartLimit.In(params)
	timeout := limit
	if self.Rank() != 0 {
		timeout += time.Second // One message is enough, if rank 0 is there to give it.
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	previous, next, err := connect(ctx, self, params)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("not all of the %d ranks reached Init within %v: one has failed, or needs a longer %s",
			self.Size(), limit, StartLimit.Name())
	}
	if err != nil {
		r.Abort(1, err.Error())
	}
	r.previous, r.next = previous, next
	r.readers.Go(func() { r.listen(previous) })
	r.readers.Go(func() { r.listen(next) })
	return r
}

func (r *ring) listen(l *lifeline) {
	defer close(l.ended)
	for {
		f, err := frame.Read(l)
		switch {
		case err != nil && !r.closed.Load() && r.Failed.Err() == nil:
			r.peerDied(l)
			return
		case err != nil, f.Kind == frame.Goodbye:
			return
		case f.Kind == frame.Failed:
			if r.end(f.Rank, frame.AbortStatus(f.Num), string(f.Data)) {
				close(r.informed)
			}
		case f.Kind == frame.Saving:
			r.announceSaving()
		case f.Kind == frame.Notice:
			r.Notice(string(f.Data))
		}
	}
}

// peerDied ends the job for a lifeline that has broken. Both of a dead rank's neighbours see that, so the one
// before it leaves the report to the one after. It reports too if no Failed frame comes, as when a link is cut and
// the other has yet to notice.
func (r *ring) peerDied(l *lifeline) {
	if l == r.next {
		select {
		case <-r.Failed.Done():
		case <-time.After(neighbourWait):
		}
	}
	r.reportFailure(l.rank, 1, fmt.Sprintf("rank %d on %s ended without finalizing, or cannot be reached", l.rank, l.host))
}

// send ignores errors, since the lifeline's reader gets them too.
func (l *lifeline) send(f frame.Frame) {
	if l != nil {
		_ = frame.Write(l, f)
	}
}

// end sends a failure round the ring and has the job aborted shortly. Only its first call counts.
func (r *ring) end(rank, status int, text string) (first bool) {
	r.ending.Do(func() {
		first = true
		word := frame.Text(frame.Failed, rank, status, text)
		r.previous.send(word)
		r.next.send(word)
		go r.Fail(rank, errors.New(text))
		r.exitSoon(status)
	})
	return first
}

func (r *ring) Leave(ctx context.Context) error { return r.self.Fence(ctx) }
func (r *ring) MayLeaveFirst() bool             { return false }

// Notice passes each text once towards rank 0, which shows it.
func (r *ring) Notice(text string) {
	switch {
	case !r.noticed.First(text):
	case r.self.Rank() == 0 || r.previous == nil:
		bootstrap.Show(os.Stderr, text)
	default:
		r.previous.send(frame.Text(frame.Notice, r.self.Rank(), 0, text))
	}
}

func (r *ring) Lost(peer int, cause error) {
	if r.lost.Swap(true) {
		return
	}
	time.AfterFunc(causeWait, func() {
		if !r.closed.Load() {
			r.reportFailure(peer, 1, fmt.Sprintf("rank %d on %s lost a peer: %v", r.self.Rank(), r.self.Host(), cause))
		}
	})
}

// reportFailure ends the job for a cause that this rank has found, and shows it if it is the first.
func (r *ring) reportFailure(rank, status int, text string) {
	if r.Failed.Err() == nil {
		bootstrap.Show(os.Stderr, text)
	}
	r.end(rank, status, text)
}

func (r *ring) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	select {
	case r.abortCalled <- struct{}{}:
	default:
	}
	if !r.lost.Load() || r.closed.Load() {
		text := fmt.Sprintf("rank %d on %s aborted the job with status %d", r.self.Rank(), r.self.Host(), status)
		if why != "" {
			text += ": " + why
		}
		r.reportFailure(r.self.Rank(), status, text)
	}
	for { // The timer that end has set exits the process.
		time.Sleep(time.Hour)
	}
}

func (r *ring) Close(finalized bool) error {
	if !finalized && !r.closed.Load() && (r.lost.Load() || r.Failed.Err() != nil) {
		// Were all to exit 0 before the abort, so would the launcher. The rank that found the failure stays
		// for it, and the others go on, since one of them may have the real cause to show.
		select {
		case <-r.informed:
		case <-time.After(causeWait + 2*abortPause):
		}
	}
	if r.closed.Swap(true) {
		return nil
	}
	if r.previous != nil {
		if finalized {
			r.sayGoodbye()
		}
		r.previous.Close()
		r.next.Close()
		r.readers.Wait()
	}
	if !finalized && !r.saving.Load() { // Hydra kills all ranks as soon as one hangs up, and this one has yet to show its panic or error.
		time.AfterFunc(killWait, func() { r.launcher.Close() })
		return nil
	}
	defer r.launcher.Close()
	return r.launcher.Finalize()
}

// sayGoodbye lets the notices of higher ranks pass through first.
func (r *ring) sayGoodbye() {
	r.next.send(frame.Frame{Kind: frame.Goodbye})
	if r.self.Rank() < r.self.Size()-1 {
		select {
		case <-r.next.ended:
		case <-time.After(killWait):
		}
	}
	r.previous.send(frame.Frame{Kind: frame.Goodbye})
}
