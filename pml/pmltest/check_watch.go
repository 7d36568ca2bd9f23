package pmltest

import (
	"errors"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A watch is a probe that waits. Once the first request is complete, the second has what Probe said.
type watch struct{ waiting, probed *job.Request }

func (c comm) watch(from, tag int, claim bool) (w watch) {
	c.expectNothing(from, tag, false)
	w.waiting = c.start(func(r *job.Request) {
		w.probed = c.Engine.NewRequest()
		r.Then(func(err error) error {
			if err == nil && !c.ctx.Probe(w.probed, from, tag, claim) {
				return errors.New("a Watch has completed, but Probe finds nothing")
			}
			return err
		})
		c.ctx.(pml.Watcher).Watch(r, from, tag)
	})
	return w
}

func (c comm) expectWatched(w watch, want message) {
	c.wait(w.waiting)
	c.expectStatus(w.probed.Status, want.status())
}

// The ranks are reversed, so that they are not the world's.
func checkWatch(world comm) {
	if _, ok := world.ctx.(pml.Watcher); !ok {
		world.Skip(notImplemented)
	}
	for _, size := range sizeClasses {
		c := world.newComm(1, 0)
		m := func(serial int) message { return message{0, 1, size + serial, serial} }
		other, unwanted := message{0, 2, size, 9}, message{0, 3, size, 9}
		if c.me == 0 {
			c.Barrier()
			sent := c.sendAll(1, other, unwanted, m(0), m(1), m(2), m(3))
			c.catchUp(1)
			c.wait(sent...)
			continue
		}
		posted, canceled := c.recv(large, 0, 1), c.watch(0, 1, true)
		looks, claims := c.watch(0, 1, false), c.watch(pml.AnySource, 1, true)
		claimsNext, never := c.watch(0, 1, true), c.watch(1, pml.AnyTag, true)
		c.expectCancel(receive{request: canceled.waiting})
		c.Barrier()
		c.catchUp(0)

		c.expect(posted, m(0))
		c.expectWatched(looks, m(1))
		c.expectWatched(claims, m(1))
		c.expectWatched(claimsNext, m(2))
		c.expect(c.recv(large, pml.AnySource, pml.AnyTag), other)
		c.take(m(3))
		c.free()
		if _, err := c.outcome(never.waiting); !errors.Is(err, job.ErrClosed) {
			c.Fatalf("Free ends a Watch with %v, want %v", err, job.ErrClosed)
		}
		c.expect(c.recvClaimed(claimsNext.probed, m(2).size), m(2))
		c.expect(c.recvClaimed(claims.probed, m(1).size), m(1))
	}
}
