package trace

import (
	"errors"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Wrap returns a context that records its messages. All members give the same name.
func (r *Recorder) Wrap(inner pml.Context, name string, world []int) pml.Context {
	return &context{Context: inner, recorder: r, name: name, world: world, claims: map[uint64]int{}}
}

type context struct {
	pml.Context
	recorder *Recorder
	name     string
	world    []int
	claims   map[uint64]int // It maps a claimed message's handle to the place of its event.
}

// Send shows a call that does not block as a moment. So is the first half of Sendrecv, whose receive
// stands for the call.
func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	rec, peer := c.recorder, c.world[to]
	place, now := rec.reserve(), rec.Now()
	e := event{r.Call.Name, now, now, channel{c.name, peer, tag, job.ToPeer}, src.Size()}
	rec.fill(place, e)
	total := rec.totals.Sent[peer]
	rec.totals.Sent[peer] = pairTotal{rec.env.Rank(), peer, total.Messages + 1, total.Bytes + e.bytes}

	switch r.Call.Kind {
	case job.PairedSend:
	case job.Blocking:
		r.Then(func(err error) error {
			e.end = rec.Now()
			rec.fill(place, e)
			rec.count(e)
			return err
		})
	default:
		rec.count(e)
	}
	c.Context.Send(r, src, to, tag, mode)
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	c.follow(r, c.recorder.reserve())
	c.Context.Recv(r, dst, from, tag)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	found := c.Context.Probe(r, from, tag, claim)
	if found && claim {
		c.claims[r.Handle] = c.recorder.reserve()
	}
	return found
}

func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	c.follow(r, c.claims[r.Handle])
	delete(c.claims, r.Handle)
	c.Context.RecvClaimed(r, dst)
}

// follow records a receive. One that does not block is shown as the moment when it completes.
func (c *context) follow(r *job.Request, place int) {
	rec := c.recorder
	e := event{name: r.Call.Name, start: rec.Now()}
	r.Then(func(err error) error {
		if e.end = rec.Now(); r.Call.Kind != job.Blocking {
			e.start = e.end
		}
		if err == nil || errors.Is(err, job.ErrTruncated) || errors.Is(err, job.ErrMismatch) { // A message was taken.
			e.channel, e.bytes = channel{c.name, c.world[r.Source], r.Tag, job.FromPeer}, r.Bytes
		}
		rec.fill(place, e)
		rec.count(e)
		return err
	})
}
