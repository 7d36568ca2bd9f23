package btltest

import (
	"bytes"

	"github.com/starling-mpi/starling/btl"
)

const notImplemented = "the transport does not implement this"

// checkStreamer sends bodies both ways at once, between frames and after each other.
func checkStreamer(n *network) {
	rt := n.greet()
	if _, ok := rt.endpoint.(btl.Streamer); !ok {
		n.Skip(notImplemented)
	}
	var specs []frameSpec
	for i, body := range []int{1, 2, 4095, rt.limits.MaxFrame + 1, 7, 256 << 10, 5<<20 + 1, 1 << 20, 3} {
		specs = append(specs, frameSpec{size: []int{1, btl.MinFrame}[i%2], body: body})
		if i%3 != 0 {
			specs = append(specs, frameSpec{size: 40, more: true}, frameSpec{size: rt.limits.MaxFrame, more: i%2 == 0})
		}
	}
	specs = append(specs, frameSpec{size: 16, body: 100})
	n.ranks[0].send(1, specs...)
	n.ranks[1].send(0, specs...)
	n.awaitArrival()
}

// checkCopier has rank 1 read and write the memory of rank 0, and then stops rank 0.
func checkCopier(n *network) {
	rt := n.greet()
	owner, isCopier := rt.endpoint.(btl.Copier)
	visitor, bothAre := rt.to.routes[0].endpoint.(btl.Copier)
	rt.to.Require(isCopier == bothAre, "only one of a pair of endpoints is a Copier")
	rt.from.Locked(func() { isCopier = isCopier && owner.CanCopy() })
	rt.to.Locked(func() { isCopier = isCopier && visitor.CanCopy() })
	if !isCopier {
		n.Skip(notImplemented)
	}

	const size = 300_001
	readable, writable := rt.content(make([]byte, size), 0), make([]byte, size)
	var source, target uint64
	rt.from.Locked(func() { source, target = owner.Expose(readable, false), owner.Expose(writable, true) })
	rt.from.Require(source != 0 && target != 0, "memory was exposed at address 0")
	want := make([]byte, size)
	for _, span := range [][2]int{{0, 1}, {4095, 4097}, {5000, 200_000}, {size - 1, size}} {
		piece := make([]byte, span[1]-span[0])
		rt.to.Locked(func() {
			rt.to.Must(visitor.Read(piece, source, span[0]))
			rt.to.Must(visitor.Write(target, span[0], piece))
		})
		copy(want[span[0]:], readable[span[0]:span[1]])
	}
	rt.from.Locked(func() { owner.Withdraw(target, true) })
	rt.from.Require(bytes.Equal(writable, want), "memory that was read and then written elsewhere differs from the original")

	rt.from.Stop()
	rt.to.Engine.Lock() // This engine may have stopped too, for the loss of its peer.
	defer rt.to.Engine.Unlock()
	rt.to.Require(rt.to.Engine.Err() != nil || visitor.Read(make([]byte, 8), source, 0) != nil, "a Read succeeded after the peer's engine had stopped")
}

// checkPeeker has rank 1 take frames with Peek and Consume, holding its lock so that no poll can help.
func checkPeeker(n *network) {
	rt := n.greet()
	peeker, ok := rt.to.routes[0].endpoint.(btl.Peeker)
	if !ok {
		n.Skip(notImplemented)
	}
	rt.to.Locked(func() {
		rt.to.Require(peeker.Peek(100) == nil, "a Peek found a frame when all had been delivered")
		rt.fill() // Only the room that Consume makes lets the sender's last frames leave.
		rt.from.send(1, frameSpec{size: 1}, frameSpec{size: btl.MinFrame}, frameSpec{size: 8}, frameSpec{size: 9})
		for {
			var frame []byte
			n.Await(func() bool {
				frame = peeker.Peek(100)
				return frame != nil
			}, "no Peek finds the next frame: %v", n)
			if _, ok := rt.expect(frame, 0); !ok || n.unseen.Load() == 2 {
				return
			}
			rt.deliver(peeker.Peek(1)) // A second Peek must show the same frame.
			peeker.Consume()
		}
	})
	n.awaitArrival() // The Sink must get the last two frames, one of which Peek has shown, and no others.
}
