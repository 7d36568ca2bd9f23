package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// In an exchange, no rank knows who will send to it. It takes three steps:
//
//  1. Each rank announces its parts to their receivers by synchronous sends, and waits until those are taken.
//  2. The ranks confirm the terms, which is a barrier. It does not block the announcements, which the engine's
//     polls take meanwhile. So once a rank has passed it, all that were meant for that rank have been matched.
//  3. The parts move, between ranks that now know each other and the lengths.
//
// Announcements travel on the library's own communicator, where no receive of the program sees them. Each
// names its call by the communicator and the collective's tag, as a peer may be in its next exchange already.

var kindExchangeSlices = coll.NewKind("ExchangeSlices")

// announcementTag matches exactly, and comes after those of the watchdog and of revocation.
const announcementTag = pml.MinCollectiveTag - 3

type exchangeID struct {
	Comm commID
	Tag  int
}

type announcement struct {
	Call        exchangeID
	From, Count int
}

// ExchangeParts sends src[r] to rank r, and gives dst what has come.
func (c *Comm) ExchangeParts(dst Sink, src map[int]datatype.Buffer) error {
	c, name := c.orNull(), kindExchangeSlices.String()
	t := terms{kind: kindExchangeSlices, element: dst.Element}
	dests := slices.DeleteFunc(slices.Sorted(maps.Keys(src)), func(rank int) bool { return rank == ProcNull })
	if i := slices.IndexFunc(dests, func(rank int) bool { return !c.local.has(rank) }); i >= 0 {
		t.failure = fmt.Errorf("%w: the key %s", ErrRank, c.notAmong(dests[i]))
	}
	failure := t.check(c)
	if failure != nil {
		dests = nil
	}
	return c.CallError(name, c.do(t.kind, name, func(all *coll.Comm) error {
		id := exchangeID{c.id, all.Tag()}
		if err := c.announce(all, id, dests, src); err != nil {
			return err
		}
		err := t.confirm(all, failure)
		heard, stopped := c.session.announcements.take(id)
		if err = cmp.Or(err, stopped); err != nil {
			return err
		}
		for _, a := range heard {
			all.Irecv(dst.Make(a.From, a.Count), a.From)
		}
		for _, to := range dests {
			all.Isend(src[to], to)
		}
		all.WaitAll()
		return all.Err()
	}))
}

// announce is the first step. It takes the engine's lock.
func (c *Comm) announce(all *coll.Comm, id exchangeID, dests []int, src map[int]datatype.Buffer) error {
	c.engine.Lock()
	defer c.engine.Unlock()
	library := c.session.finalizeComm
	if err := c.engine.Err(); err != nil {
		return err
	}
	c.session.announcements.start(library)
	sends := &announcing{all: all, dests: dests}
	for _, to := range dests {
		r := c.engine.NewRequest()
		library.unwrapped.Send(r, datatype.Ptr(&announcement{id, c.rank, src[to].Count()}), c.local.processes[to], announcementTag, pml.Sync)
		sends.requests = append(sends.requests, r)
	}
	if err := all.Until(sends); err != nil {
		return err // The collector frees the requests.
	}
	var err error
	for _, r := range sends.requests {
		_, failed := c.engine.Release(r)
		err = cmp.Or(err, failed)
	}
	if err != nil {
		c.state.Revoke(revoke.Now, kindExchangeSlices.String(), err) // The other ranks would wait in the barrier.
	}
	return err
}

// announcing is the condition that a rank's announcements have been taken.
type announcing struct {
	all      *coll.Comm
	dests    []int
	requests []*job.Request
	taken    int // The requests before this one are complete.
}

func (a *announcing) Holds() bool {
	for a.taken < len(a.requests) && a.requests[a.taken].Completed() {
		a.taken++
	}
	return a.taken == len(a.requests)
}

func (a *announcing) Explain() job.Call {
	return a.all.WaitingFor(a.dests[min(a.taken, len(a.dests)-1)])
}

// announcements files those that come to a rank. From its first exchange on it keeps one receive posted, and it
// is a job.Source only while that is complete. The engine's lock guards it.
type announcements struct {
	library *Comm
	receive *job.Request // It is nil once the job is ending.
	inbox   announcement
	byCall  map[exchangeID][]announcement
}

func (a *announcements) start(library *Comm) {
	if a.library == nil {
		a.library, a.byCall = library, map[exchangeID][]announcement{}
		a.listen()
	}
}

func (a *announcements) listen() {
	engine := a.library.engine
	if engine.Err() != nil || a.library.state.Freed() {
		return
	}
	a.receive = engine.NewRequest()
	a.receive.Call = job.Call{}
	a.receive.Then(func(err error) error { // The layer is in the middle of a delivery, and must not be called until Poll.
		engine.Register(a)
		engine.Wake()
		return err
	})
	a.library.unwrapped.Recv(a.receive, datatype.Ptr(&a.inbox), AnySource, announcementTag)
}

// Poll files the announcements that have arrived.
func (a *announcements) Poll() (events int) {
	for ; a.receive != nil && a.receive.Completed(); events++ {
		a.library.engine.Unregister(a)
		_, err := a.library.engine.Release(a.receive)
		if a.receive = nil; err == nil {
			a.byCall[a.inbox.Call] = append(a.byCall[a.inbox.Call], a.inbox)
		}
		if err == nil || errors.Is(err, job.ErrCanceled) || errors.Is(err, job.ErrPeerLost) { // Otherwise the layer is closing.
			a.listen()
		}
	}
	return events
}

// Arm keeps the engine awake for Poll.
func (*announcements) Arm() (fd int, idle bool) { return -1, false }

// take returns a call's announcements, once all have been matched. It takes the engine's lock.
func (a *announcements) take(id exchangeID) ([]announcement, error) {
	engine := a.library.engine
	engine.Lock()
	defer engine.Unlock()
	// The last may be matched and still on its way, which only a failure to cancel the receive shows.
	if r := a.receive; r != nil && engine.Err() == nil && !r.Completed() && !a.library.unwrapped.Cancel(r) {
		engine.Await(r)
	}
	a.Poll()
	defer delete(a.byCall, id)
	return a.byCall[id], engine.Err()
}
