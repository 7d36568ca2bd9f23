package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Probe waits for a message that Recv would match, or for ctx to end, and leaves the message to be received.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	if c = c.orNull(); ctx != nil && ctx.Err() == nil {
		c.engine.Lock()
		found, ok := c.peek(from, tag, c.engine.SpinBudget())
		if r := c.session.probed; ok && from == AnySource {
			// Only a stored message has a place among those of other sources, which a later receive must keep to.
			c.engine.Poll()
			ok = c.hasShortcut() && c.context.Probe(r, from, tag, false)
			found = r.Status
		}
		c.engine.Unlock()
		if ok {
			return Status{Source: found.Source, Tag: found.Tag, Bytes: found.Bytes, Count: Undefined}, nil
		}
	}
	m, err := c.awaitMessage(ctx, probe{name: "Probe"}, from, tag)
	return m.Status, err
}

// peek describes the message that a receive would match, if that is here or comes very soon. It may decline. It
// needs the engine's lock.
func (c *Comm) peek(from, tag, looks int) (job.Status, bool) {
	if c.peeker == nil || !c.mayMatch(from, tag) {
		return job.Status{}, false
	}
	status, peeked := c.peeker.Peek(from, tag, looks)
	// After a switch of processes all code runs cold, so the shortest way to the message saves microseconds.
	if peeked == pml.NotYet && c.engine.YieldIfIdle() && c.hasShortcut() {
		status, peeked = c.peeker.Peek(from, tag, 1)
	}
	return status, peeked == pml.Found
}

// Iprobe is Probe without waiting. It reports whether there is a message.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	c = c.orNull()
	c.engine.Lock()
	// The usual answer is that there is no message, nor any other event, and needs none of a probe's state.
	nothing := c.mayMatch(from, tag) && !c.context.Probe(c.session.probed, from, tag, false) && c.engine.Try()
	c.engine.Unlock()
	if nothing {
		return Status{}, false, nil
	}
	m, found, err := c.lookForMessage(probe{name: "Iprobe"}, from, tag)
	return m.Status, found, err
}

// Mprobe is Probe, but claims the message.
func (c *Comm) Mprobe(ctx context.Context, from, tag int) (Message, error) {
	return c.orNull().awaitMessage(ctx, probe{name: "Mprobe", claim: true}, from, tag)
}

// Improbe is Mprobe without waiting. It reports whether there is a message.
func (c *Comm) Improbe(from, tag int) (Message, bool, error) {
	return c.orNull().lookForMessage(probe{name: "Improbe", claim: true}, from, tag)
}

// Claim is Mprobe for the call of that name, which sizes its buffer to the message. A message that is not a whole
// number of the elements is an error, and is left to be received.
func (c *Comm) Claim(name string, elements *datatype.Type, from, tag int) (Message, error) {
	if err := elements.Err(); err != nil {
		return Message{}, c.CallError(name, err)
	}
	return c.orNull().awaitMessage(context.Background(), probe{name: name, claim: true, elements: elements}, from, tag)
}

// A probe looks for a matching message. It is also the job.Condition that there is one.
type probe struct {
	name     string
	claim    bool
	elements *datatype.Type // If set, the message must hold a whole number of them.

	comm    *Comm
	request *job.Request
	err     error

	// These are its methods arrived and cancel, which would cost an allocation each time.
	onArrival func(error) error
	withdraw  func(*job.Request)
}

func (c *Comm) awaitMessage(ctx context.Context, want probe, from, tag int) (Message, error) {
	p := c.session.probes.Get().(*probe) // The engine keeps a pointer, which would cost an allocation.
	defer c.session.probes.Put(p)
	if p.onArrival == nil {
		p.onArrival, p.withdraw = p.arrived, p.cancel
	}
	want.onArrival, want.withdraw = p.onArrival, p.withdraw
	*p = want
	p.start(c, from, tag)
	if ctx == nil {
		p.err = fmt.Errorf("%w: the context is nil", ErrArg)
	} else if p.err = cmp.Or(p.err, ctx.Err()); p.err == nil {
		err := p.await(ctx)
		p.err = cmp.Or(p.err, err)
	}
	// Main's ctx ends when the job fails, and which of the two is noticed first is chance.
	if stopped := c.engine.Err(); p.err != nil && stopped != nil && ctx != nil && ctx.Err() != nil {
		p.err = fmt.Errorf("%w (%w)", stopped, ctx.Err())
	}
	return p.finish(p.err == nil)
}

func (p *probe) await(ctx context.Context) error {
	if recorder := p.comm.session.recorder; recorder != nil {
		defer recorder.Span("Probe", recorder.Now())
	}
	c := p.comm
	watcher, ok := c.unwrapped.(pml.Watcher) // The wrappers still see the message when Holds probes.
	if !ok {
		return c.engine.Until(ctx, p)
	}
	// The message is often on its way, and a few polls cost less than to register a wait.
	for polls := c.engine.SpinBudget(); !p.Holds(); polls-- {
		if polls == 0 {
			return p.watch(ctx, watcher)
		}
		c.engine.Poll() // An arrival need not count as an event, so the probe looks after every poll.
	}
	return nil
}

// watch waits for a message that Holds has just failed to find.
func (p *probe) watch(ctx context.Context, watcher pml.Watcher) error {
	c, call := p.comm, p.request.Call
	r := c.newRequest(call.Name, job.Blocking, job.FromPeer, call.Peer, call.Tag)
	r.Then(p.onArrival)
	watcher.Watch(r, call.Peer, call.Tag)
	c.engine.AwaitContext(ctx, r, p.withdraw)
	_, err := c.engine.Wait(r)
	if errors.Is(err, job.ErrCanceled) {
		return cmp.Or(ctx.Err(), err)
	}
	return err
}

// arrived probes within the poll that has brought the message, so that a message which is claimed
// wakes one goroutine only.
func (p *probe) arrived(err error) error {
	if err == nil {
		p.Holds()
	} else if errors.Is(err, job.ErrClosed) {
		p.err = p.comm.usable()
	}
	return err
}

func (p *probe) cancel(r *job.Request) { p.comm.context.Cancel(r) }

func (c *Comm) lookForMessage(p probe, from, tag int) (Message, bool, error) {
	p.start(c, from, tag)
	found := p.err == nil && p.Holds()
	if !found && p.err == nil {
		c.engine.Try()
		found = p.Holds()
	}
	found = found && p.err == nil
	m, err := p.finish(found)
	return m, found, err
}

// start takes the engine's lock, and finish lets go of it.
func (p *probe) start(c *Comm, from, tag int) {
	c.engine.Lock()
	p.comm, p.request = c, c.newRequest(p.name, job.Blocking, job.FromPeer, from, tag)
	p.err = c.check(&p.request.Call, datatype.Buffer{})
}

func (p *probe) finish(found bool) (Message, error) {
	c, r, call := p.comm, p.request, p.request.Call
	var m Message
	if found {
		m.Status = Status{Source: r.Source, Tag: r.Tag, Bytes: r.Bytes, Count: Undefined}
	}
	if found && p.claim {
		m.comm, m.request, m.generation = c, r, r.Generation()
		if c.audit != nil && r.Source != ProcNull {
			c.audit.track(Request{c, r, r.Generation()})
		}
	} else {
		c.engine.Discard(r)
	}
	c.engine.Unlock()
	if p.err != nil {
		return m, c.session.newError(call, p.err)
	}
	return m, nil
}

// Holds is also true when the probe has failed.
func (p *probe) Holds() bool {
	r, context := p.request, p.comm.context
	if p.err = p.comm.usable(); p.err != nil {
		return true
	}
	if r.Call.Peer == ProcNull {
		r.Status = fromProcNull
		return true
	}
	if p.elements != nil {
		if !context.Probe(r, r.Call.Peer, r.Call.Tag, false) {
			return false
		}
		if _, p.err = WholeElements(r.Bytes, p.elements); p.err != nil {
			return true
		}
	}
	return context.Probe(r, r.Call.Peer, r.Call.Tag, p.claim)
}

// Explain makes a probe a job.Explainer.
func (p *probe) Explain() job.Call { return p.request.Call }

// WholeElements returns how many of t a message holds. Its error is a cause.
func WholeElements(bytes int, t *datatype.Type) (int, error) {
	if bytes == 0 || t.Err() != nil {
		return 0, t.Err()
	}
	if t.Size() == 0 || bytes%t.Size() != 0 {
		return 0, fmt.Errorf("%w: a message of %d bytes is not a whole number of %v, which has %d; the message is still there to receive",
			datatype.ErrInvalid, bytes, t, t.Size())
	}
	return bytes / t.Size(), nil
}
