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
	// neighbourWait is how long word of a death may take to come round the ring.
	neighbourWait = 400 * time.Millisecond
	// killWait is how long a rank that asked for an abort waits to be killed.
	killWait = time.Second
)

// A guarded rank runs under srun or Hydra, which let survivors wait for ever. So the ranks form a
// ring of idle connections, the lifelines. One that ends without a goodbye means a death: word of
// it goes round the ring, and the ranks ask the launcher to abort.
type guarded struct {
	*process
	previous, next *lifeline // nil if there is no ring
	readers        sync.WaitGroup
	noticed        once

	closed, lost atomic.Bool
	grace        time.Duration
	gaveUp       chan struct{} // takes word that the program has called Abort
	informed     chan struct{} // It is closed if another rank was the first to tell of a failure.
	saving       atomic.Bool   // some rank may be saving its work
	ending       sync.Once
}

type lifeline struct {
	net.Conn
	rank  int
	host  string
	ended chan struct{} // closed after the last frame is read
}

// guard forms the ring, or aborts the job.
func guard(p *process, params *mca.Params) *guarded {
	g := &guarded{process: p, grace: Grace.In(params), informed: make(chan struct{}), gaveUp: make(chan struct{}, 1)}
	if p.size == 1 || !useLifelines.In(params) {
		return g
	}
	limit := startLimit.In(params)
	patience := limit
	if p.rank != 0 {
		patience += time.Second // one message is enough, if rank 0 is there to give it
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	previous, next, err := formRing(ctx, p, params)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("not all of the %d ranks reached Init within %v: one has failed, or needs a longer %s",
			p.size, limit, startLimit.Name())
	}
	if err != nil {
		g.Abort(1, err.Error())
	}
	g.previous, g.next = previous, next
	g.readers.Go(func() { g.listen(previous) })
	g.readers.Go(func() { g.listen(next) })
	return g
}

func (g *guarded) listen(l *lifeline) {
	defer close(l.ended)
	for {
		f, err := frame.Read(l)
		switch {
		case err != nil && !g.closed.Load() && g.failed.Err() == nil:
			g.mourn(l)
			return
		case err != nil, f.Kind == frame.Goodbye:
			return
		case f.Kind == frame.Failed:
			if g.end(f.Rank, frame.AbortStatus(f.Num), string(f.Data)) {
				close(g.informed)
			}
		case f.Kind == frame.Saving:
			g.announceSaving()
		case f.Kind == frame.Notice:
			g.Notice(string(f.Data))
		}
	}
}

// mourn ends the job for a lifeline that has broken. Both of a dead rank's neighbours see that, so the
// one before it leaves the telling to the one after. It speaks up if no word comes, as when a link
// is cut and the other has yet to notice.
func (g *guarded) mourn(l *lifeline) {
	if l == g.next {
		select {
		case <-g.failed.Done():
		case <-time.After(neighbourWait):
		}
	}
	g.accuse(l.rank, 1, fmt.Sprintf("rank %d on %s ended without finalizing, or cannot be reached", l.rank, l.host))
}

// send ignores errors, since the lifeline's reader gets them too.
func (l *lifeline) send(f frame.Frame) {
	if l != nil {
		_ = frame.Write(l, f)
	}
}

// end spreads the word of a failure and has the job aborted shortly. Only its first call counts.
func (g *guarded) end(rank, status int, text string) (first bool) {
	g.ending.Do(func() {
		first = true
		word := frame.Text(frame.Failed, rank, status, text)
		g.previous.send(word)
		g.next.send(word)
		go g.fail(rank, errors.New(text))
		g.exitSoon(status)
	})
	return first
}

func (g *guarded) Fence(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.failed, cancel)()
	return g.blame(g.client.Barrier(ctx))
}

// Notice passes each text once towards rank 0, which shows it.
func (g *guarded) Notice(text string) {
	switch {
	case !g.noticed.first(text):
	case g.rank == 0 || g.previous == nil:
		show(os.Stderr, text)
	default:
		g.previous.send(frame.Text(frame.Notice, g.rank, 0, text))
	}
}

func (g *guarded) Lost(peer int, cause error) {
	if g.lost.Swap(true) {
		return
	}
	time.AfterFunc(causeWait, func() {
		if !g.closed.Load() {
			g.accuse(peer, 1, fmt.Sprintf("rank %d on %s lost a peer: %v", g.rank, g.host, cause))
		}
	})
}

// accuse ends the job for a cause that this rank has found, and shows it if it is the first.
func (g *guarded) accuse(rank, status int, text string) {
	if g.failed.Err() == nil {
		show(os.Stderr, text)
	}
	g.end(rank, status, text)
}

func (g *guarded) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	handOver(g.gaveUp, struct{}{})
	if !g.lost.Load() || g.closed.Load() {
		text := fmt.Sprintf("rank %d on %s aborted the job with status %d", g.rank, g.host, status)
		if why != "" {
			text += ": " + why
		}
		g.accuse(g.rank, status, text)
	}
	for { // until end's timer exits
		time.Sleep(time.Hour)
	}
}

func (g *guarded) Close(finalized bool) error {
	if !finalized && !g.closed.Load() && (g.lost.Load() || g.failed.Err() != nil) {
		// Were all to exit 0 before the abort, so would the launcher. The rank that found the failure stays
		// for it, and the others go on, since one of them may have the real cause to show.
		select {
		case <-g.informed:
		case <-time.After(causeWait + 2*abortPause):
		}
	}
	if g.closed.Swap(true) {
		return nil
	}
	if g.previous != nil {
		if finalized {
			g.sayGoodbye()
		}
		g.previous.Close()
		g.next.Close()
		g.readers.Wait()
	}
	if !finalized && !g.saving.Load() { // Hydra kills all ranks as soon as one hangs up, and this one has yet to show its panic or error.
		time.AfterFunc(killWait, func() { g.client.Close() })
		return nil
	}
	defer g.client.Close()
	return g.client.Finalize()
}

// sayGoodbye lets the notices of higher ranks pass through first.
func (g *guarded) sayGoodbye() {
	g.next.send(frame.Frame{Kind: frame.Goodbye})
	if g.rank < g.size-1 {
		select {
		case <-g.next.ended:
		case <-time.After(killWait):
		}
	}
	g.previous.send(frame.Frame{Kind: frame.Goodbye})
}
