package btltest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/btl"
)

// checkStreamer sends bodies both ways at once, between frames and after each other.
func checkStreamer(j *testJob) error {
	rt, err := j.greet()
	if err != nil {
		return err
	}
	if _, ok := rt.endpoint.(btl.Streamer); !ok {
		return errNotImplemented
	}
	var specs []frameSpec
	for i, body := range []int{1, 2, 4095, rt.limits.MaxFrame + 1, 7, 256 << 10, 5<<20 + 1, 1 << 20, 3} {
		specs = append(specs, frameSpec{size: []int{1, btl.MinFrame}[i%2], body: body})
		if i%3 != 0 {
			specs = append(specs, frameSpec{size: 40, more: true}, frameSpec{size: rt.limits.MaxFrame, more: i%2 == 0})
		}
	}
	specs = append(specs, frameSpec{size: 16, body: 100})
	j.ranks[0].send(1, specs...)
	j.ranks[1].send(0, specs...)
	return j.awaitArrival()
}

// checkCopier has rank 1 read and write the memory of rank 0, and then stops rank 0.
func checkCopier(j *testJob) error {
	rt, err := j.greet()
	if err != nil {
		return err
	}
	owner, isCopier := rt.endpoint.(btl.Copier)
	visitor, bothAre := rt.to.routes[0].endpoint.(btl.Copier)
	if isCopier != bothAre {
		return errors.New("only one of a pair of endpoints is a Copier")
	}
	rt.from.locked(func() { isCopier = isCopier && owner.CanCopy() })
	rt.to.locked(func() { isCopier = isCopier && visitor.CanCopy() })
	if !isCopier {
		return errNotImplemented
	}

	const size = 300_001
	readable, writable := rt.content(make([]byte, size), 0), make([]byte, size)
	var source, target uint64
	rt.from.locked(func() { source, target = owner.Expose(readable, false), owner.Expose(writable, true) })
	if source == 0 || target == 0 {
		return errors.New("memory was exposed at address 0")
	}
	want := make([]byte, size)
	for _, span := range [][2]int{{0, 1}, {4095, 4097}, {5000, 200_000}, {size - 1, size}} {
		piece := make([]byte, span[1]-span[0])
		rt.to.locked(func() { err = cmp.Or(visitor.Read(piece, source, span[0]), visitor.Write(target, span[0], piece)) })
		if err != nil {
			return fmt.Errorf("copying bytes %d to %d: %w", span[0], span[1], err)
		}
		copy(want[span[0]:], readable[span[0]:span[1]])
	}
	rt.from.locked(func() { owner.Withdraw(target, true) })
	if !bytes.Equal(writable, want) {
		return errors.New("memory that was read and then written elsewhere differs from the original")
	}

	j.ending.Store(true)
	rt.from.env.Stop()
	err = errors.New("not tried")
	rt.to.locked(func() { err = visitor.Read(make([]byte, 8), source, 0) })
	if err == nil {
		return errors.New("a Read succeeded after the peer's engine had stopped")
	}
	return nil
}

// checkPeeker has rank 1 take frames with Peek and Consume, holding its lock so that no poll can help.
func checkPeeker(j *testJob) error {
	rt, err := j.greet()
	if err != nil {
		return err
	}
	peeker, ok := rt.to.routes[0].endpoint.(btl.Peeker)
	if !ok {
		return errNotImplemented
	}
	// The sender runs full, so only the room that Consume makes lets its last frames leave.
	rt.to.locked(func() {
		if peeker.Peek(100) != nil {
			err = errors.New("a Peek found a frame when all had been delivered")
		} else if err = j.fill(rt); err == nil {
			rt.from.send(1, frameSpec{size: 1}, frameSpec{size: btl.MinFrame}, frameSpec{size: 8}, frameSpec{size: 9})
			err = j.consumeAllBut(2, rt, peeker)
		}
	})
	if err != nil {
		return err
	}
	return j.awaitArrival() // The Sink must get the last two frames, one of which Peek has shown, and no others.
}

// consumeAllBut peeks at each frame twice and consumes it. Of the last few it only peeks at the first.
func (j *testJob) consumeAllBut(last int64, rt *route, peeker btl.Peeker) error {
	for {
		var frame []byte
		err := j.await(func() bool {
			frame = peeker.Peek(100)
			return frame != nil
		})
		if errors.Is(err, errStuck) {
			return fmt.Errorf("no Peek finds the next frame: %s", rt.waitingFor())
		} else if err != nil {
			return err
		}
		if _, ok := rt.expect(frame, 0); !ok || j.unseen.Load() == last {
			return context.Cause(j.ctx)
		}
		rt.deliver(peeker.Peek(1))
		peeker.Consume()
	}
}
