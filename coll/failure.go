package coll

import (
	"cmp"
	"context"
	"fmt"

	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Err returns the first error of the collective that is running, on c or a Comm related by Subset.
func (c *Comm) Err() error { return c.err }

// Abandoned reports whether the collective is left half done, so that its transfers do nothing. The
// other ranks are told why, and a context should then show them no further progress.
func (c *Comm) Abandoned() bool { return c.abandoned }

// Fail records an error, such as a job.ErrMismatch, unless there is one already.
//
// From then on this rank's messages say only that it has failed, so that each rank whose result would
// depend on it gets an error too, and not wrong data. Ranks that disagree may also differ in how many
// messages they expect. So if any has not ended the collective after coll_base_mismatch_grace, the
// communicator is revoked.
func (c *Comm) Fail(err error) {
	c.queue.engine.Lock()
	defer c.queue.engine.Unlock()
	c.fail(err)
}

// fail needs the engine's lock.
func (c *Comm) fail(err error) {
	switch {
	case c.err != nil:
	case c.number == revoke.Now: // A later call has the same tag, and would take what this one leaves.
		c.abandon(err)
	default:
		c.err = err
		c.queue.state.NoteMismatch(c.number, c.name, err)
	}
}

// abandon leaves the collective half done, which revokes the communicator. It needs the engine's lock.
func (c *Comm) abandon(err error) {
	c.err, c.abandoned = cmp.Or(c.err, err), true
	// Earlier collectives that are still running fail too, so other ranks must not wait for this rank's part in them.
	c.queue.state.Revoke(min(c.number, c.queue.oldest()), c.name, c.err)
}

// Tag returns what identifies the running collective, and is the same on all ranks that agree about it. A
// context needs it only if it passes data by other means than transfers. It then passes the tag along, and
// calls Mismatch if it reads another.
func (c *Comm) Tag() int { return c.tag }

// Mismatch is Fail for data that a rank has sent with a tag, and that does not fit this rank's call. It
// returns the collective's error. sizes says how the data differs, and is nil if only the tag does. recovers says
// that neither rank's call leaves anything behind, such as a message, so that the context is in step again for the next.
func (c *Comm) Mismatch(rank, tag, bytes int, sizes error, recovers bool) error {
	c.queue.engine.Lock()
	defer c.queue.engine.Unlock()
	c.mismatch(rank, tag, bytes, sizes, recovers && c.peers == nil) // A subset runs only a part of a collective.
	return c.err
}

// mismatch needs the engine's lock.
func (c *Comm) mismatch(rank, tag, bytes int, sizes error, recovers bool) {
	own, peer, digest := c.tag, c.peer(rank), pml.Digest(tag)
	switch {
	case tag == own:
		c.fail(sizes)
	case digest == failedDigest: // The rank that was first has told all others.
		c.err = cmp.Or(c.err, c.queue.state.Mismatch(c.number),
			fmt.Errorf("%w: rank %d has no data to pass on, having met a mismatch itself", job.ErrMismatch, peer))
	case tag>>pml.DigestBits != own>>pml.DigestBits || max(digest, pml.Digest(own)) >= minReservedDigest:
		c.abandon(fmt.Errorf("%w about this collective or an earlier one: ranks %d and %d are out of step; all must make the same calls in the same order",
			job.ErrMismatch, c.peer(c.rank), peer))
	default:
		diff := c.digester.compare(digest, bytes)
		if err := differenceError(diff, c.peer(c.rank), peer, sizes); diff.otherSteps && !recovers {
			c.abandon(err)
		} else {
			c.fail(err)
		}
	}
}

func differenceError(diff difference, rank, peer int, sizes error) error {
	switch {
	case diff.about != "":
		return fmt.Errorf("%w about %s: rank %d calls %s, but rank %d calls %s", job.ErrMismatch, diff.about, peer, diff.theirs, rank, diff.own)
	case sizes != nil:
		return sizes
	}
	return fmt.Errorf("%w: rank %d calls %s, but what rank %d has sent is for other sizes, other types or another call, perhaps an earlier one; --mca mpi_check 1 tells which",
		job.ErrMismatch, rank, diff.own, peer)
}

// Until waits for a condition, for a context that waits by other means than transfers. It needs the engine's lock.
// It fails if the communicator is revoked, or if the rank that the condition names has died without making it
// hold. An error leaves the collective half done.
func (c *Comm) Until(condition job.Explainer) error {
	c.awaited, c.waiting = interruptible{Explainer: condition, queue: c.queue}, true
	err := cmp.Or(c.queue.engine.Until(context.Background(), &c.awaited), c.queue.state.Err(), c.awaited.lost)
	c.waiting = false
	if err != nil {
		c.abandon(err)
	}
	return err
}

// An interruptible is a condition that also holds once its communicator is revoked, or its rank is lost.
type interruptible struct {
	job.Explainer
	queue *Queue
	lost  error
}

func (w *interruptible) Holds() bool {
	q := w.queue
	if w.Explainer.Holds() || q.state.Err() != nil {
		return true
	}
	if len(q.engine.Losses()) > 0 {
		if call := w.Explain(); call.Direction != job.NoPeer && call.Peer >= 0 {
			w.lost = q.engine.Lost(q.serial.world[call.Peer])
		}
	}
	return w.lost != nil
}
