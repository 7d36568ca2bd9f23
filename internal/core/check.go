package core

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

var errFreed = fmt.Errorf("%w: the communicator has been freed", job.ErrClosed)

// usable returns why no operation can start, or nil. It needs the engine's lock.
func (c *Comm) usable() error {
	if c.freed {
		return errFreed
	}
	if c.revoked != nil {
		return c.revoked
	}
	return c.engine.Err()
}

// checkUsable is usable for a caller that does not hold the lock.
func (c *Comm) checkUsable() error {
	c.engine.Lock()
	defer c.engine.Unlock()
	return c.usable()
}

// checkRoute returns what is wrong with a call's peer or tag. It is the slow, wordy form of the
// tests that the callers make first.
func (c *Comm) checkRoute(call *job.Call) error {
	receives := call.Direction == job.FromPeer
	if call.Peer != ProcNull && (call.Peer != AnySource || !receives) {
		if err := c.CheckMember(call.Peer); err != nil {
			return err
		}
	}
	if call.Tag == AnyTag && receives {
		return nil
	}
	return c.checkTag(call.Tag)
}

// CheckMember returns the cause of an error for a rank that is no peer, or nil.
func (c *Comm) CheckMember(rank int) error {
	if c.remote.has(rank) {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrRank, c.notAmong(rank))
}

func (c *Comm) notAmong(rank int) string {
	text := fmt.Sprintf("%s is not among the communicator's ranks, 0 to %d", constantName(rank), c.remote.size()-1)
	if env := c.session.env; rank > 0 && env != nil && env.Size() == 1 {
		text += "; this job has one rank: start more with mpirun -np N"
	}
	return text
}

func (c *Comm) checkTag(tag int) error {
	if c.allows(tag) {
		return nil
	}
	return fmt.Errorf("%w: %s is not from 0 to %d", ErrTag, constantName(tag), c.maxTag)
}

func (c *Comm) allows(tag int) bool { return uint(tag) <= uint(c.maxTag) }

// hasShortcut reports whether c is usable and its context a pml.Shortcut, so that a valid call can skip the general
// checks and try to do without a request. It needs the engine's lock, as do the next two.
func (c *Comm) hasShortcut() bool { return c.shortcut != nil && c.engine.Err() == nil }

// mayShortcut adds that a call is valid and has no wildcard.
func (c *Comm) mayShortcut(b datatype.Buffer, peer, tag int) bool {
	return c.hasShortcut() && c.remote.has(peer) && c.allows(tag) && b.Err() == nil
}

// mayMatch adds that a source and a tag are valid or wildcards.
func (c *Comm) mayMatch(from, tag int) bool {
	return c.hasShortcut() && (from == AnySource || c.remote.has(from)) && (tag == AnyTag || c.allows(tag))
}

// check returns why a point-to-point call cannot start, or nil. It needs the engine's lock.
func (c *Comm) check(call *job.Call, b datatype.Buffer) error {
	if err := c.usable(); err != nil {
		return err
	}
	if !c.remote.has(call.Peer) || !c.allows(call.Tag) {
		if err := c.checkRoute(call); err != nil {
			return err
		}
	}
	return b.Err()
}
