package mpi

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/hang"
)

// A windowGroup is a window's own copy of its communicator. It implements window.Group.
type windowGroup struct {
	comm *Comm
	call string // This call makes the window.
}

func newWindowGroup(c *Comm, call string) (*windowGroup, error) {
	if err := c.checkUsable(); err != nil {
		return nil, err
	}
	state, failure := c.session.newContext()
	id := int64(-1)
	if failure == nil {
		id = int64(state.Context.ID())
	}
	all := make([]int64, len(c.world))
	err := c.queue.Do(call, func(c *coll.Comm) error { return c.Allgather(Slice(all), Ptr(&id)) })

	ids := make([]uint32, len(all))
	for rank, id := range all {
		if ids[rank] = uint32(id); id < 0 && err == nil {
			err = fmt.Errorf("rank %d has too many communicators and windows; free some", rank)
		}
	}
	if failure != nil {
		return nil, failure
	}
	g := &windowGroup{c.session.newComm(call, state, c.rank, c.world, ids), call}
	if err != nil {
		g.Free()
		return nil, err
	}
	return g, nil
}

func (g *windowGroup) Rank() int         { return g.comm.rank }
func (g *windowGroup) WorldRanks() []int { return g.comm.world }
func (g *windowGroup) Free()             { g.comm.release() }

func (g *windowGroup) Releasing(call string) (end func()) {
	return g.comm.session.watchdog.release(call, hang.Panicking(), panicGrace)
}

func (g *windowGroup) Barrier(call string) error {
	return g.comm.queue.Run(&coll.Call{Kind: coll.Barrier, Name: call})
}

func (g *windowGroup) NewKey() (key string, err error) {
	err = g.comm.queue.Do(g.call, func(c *coll.Comm) (err error) {
		key, err = c.NewKey()
		return err
	})
	return key, err
}

// Exchange sends a failure's text in place of the value, and its length as a negative number.
func (g *windowGroup) Exchange(value []byte, failure error) ([][]byte, error) {
	length := len(value)
	if failure != nil {
		value = []byte(failure.Error())
		length = ^len(value)
	}
	lengths, values := make([]int, g.comm.Size()), make([][]byte, g.comm.Size())
	err := g.comm.queue.Do(g.call, func(c *coll.Comm) error {
		if err := errors.Join(c.Allgather(Slice(lengths), Ptr(&length)), c.Err()); err != nil {
			return err
		}
		parts := make([]Buffer, len(values))
		for rank, n := range lengths {
			values[rank] = make([]byte, max(n, ^n))
			parts[rank] = Slice(values[rank])
		}
		return c.Allgatherv(parts, Slice(value))
	})
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	for rank, n := range lengths {
		if n < 0 {
			return nil, fmt.Errorf("%w: rank %d cannot take part: %s", ErrMismatch, rank, values[rank])
		}
	}
	return values, nil
}

func (g *windowGroup) BadRank(rank int) error {
	return fmt.Errorf("%w: %s is not among the window's ranks, 0 to %d", ErrRank, constantName(rank), len(g.comm.world)-1)
}

func (g *windowGroup) Error(call string, peer int, cause error) error {
	if !g.comm.has(peer) {
		return g.comm.session.callError(call, cause)
	}
	return g.comm.session.report(&Error{Call: call, Rank: Undefined, Peer: peer, Err: cause, route: fmt.Sprintf(" on %d", peer)})
}
