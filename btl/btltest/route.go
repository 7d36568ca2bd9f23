package btltest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
)

// A frameSpec describes a frame to send, or the head of a body.
type frameSpec struct {
	size      int
	body      int
	more      bool
	onArrival func() // It is called from within Deliver.
}

// A route is the traffic from one rank to another. Both ends read its plan, so the receiver knows
// what must come next.
type route struct {
	from, to *rank

	mu   sync.Mutex
	plan []frameSpec

	// The sender's lock guards changes to these.
	endpoint btl.Endpoint
	limits   btl.Limits
	lent     []byte
	sent     atomic.Int64
	full     atomic.Bool // Nothing is sent until the transport says that there is room.

	// The receiver's lock guards changes to these.
	landing []byte
	arrived atomic.Int64
}

func (rt *route) planned(seq int64) (p frameSpec, ok bool) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if seq >= int64(len(rt.plan)) {
		return frameSpec{}, false
	}
	return rt.plan[seq], true
}

// noise is what frames are cut from. Its length is a prime.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 100_003)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

// content fills dst with bytes that differ from those of the frames around it and of other routes.
func (rt *route) content(dst []byte, seq int64) []byte {
	data := noise()
	n := copy(dst, data[(int(seq)*131+rt.from.ID*7919+rt.to.ID*1009)%len(data):])
	for n < len(dst) {
		n += copy(dst[n:], data)
	}
	return dst
}

// connect reports whether the route has an endpoint. It needs the sender's lock.
func (rt *route) connect() bool {
	if rt.endpoint != nil {
		return true
	}
	rt.from.calling = true
	endpoint, limits, ok := rt.from.module.Connect(rt.to.ID)
	rt.from.calling = false
	_, isCopier := endpoint.(btl.Copier)
	switch {
	case !ok && rt.from == rt.to:
	case !ok || endpoint == nil:
		rt.from.Errorf("Connect does not reach rank %d; if the transport is for other nodes only, set mpi_pretend_nodes to a,b,c,d,e,f,g,h", rt.to.ID)
	case limits.MaxFrame < btl.MinFrame || limits.Eager < 0:
		rt.from.Errorf("the limits are %+v, but MaxFrame must be at least %d and Eager at least 0", limits, btl.MinFrame)
	case limits.Ways&(btl.WayRead|btl.WaySplit) != 0 && !isCopier:
		rt.from.Errorf("Limits.Ways has one that copies, but the endpoint is no Copier")
	default:
		rt.endpoint, rt.limits = endpoint, limits
	}
	return rt.endpoint != nil
}

// send needs the sender's lock.
func (rt *route) send(specs ...frameSpec) {
	if !rt.connect() {
		return
	}
	rt.from.all.unseen.Add(int64(len(specs)))
	rt.mu.Lock()
	rt.plan = append(rt.plan, specs...)
	rt.mu.Unlock()
	if !rt.full.Load() {
		rt.resume()
	}
}

func (rt *route) resume() {
	rt.from.calling = true
	defer func() { rt.from.calling = false }()
	for {
		p, ok := rt.planned(rt.sent.Load())
		if !ok {
			return
		}
		frame := rt.endpoint.Reserve(p.size)
		if rt.full.Store(frame == nil); frame == nil {
			return
		}
		if len(frame) != p.size {
			rt.from.Errorf("Reserve(%d) returned %d bytes", p.size, len(frame))
		}
		if rt.lent != nil {
			rt.from.Errorf("Reserve gave room before Streamed, but a Streamer is full until then")
		}
		rt.dispatch(p, frame)
	}
}

func (rt *route) dispatch(p frameSpec, frame []byte) {
	seq := rt.sent.Add(1) - 1
	if filler, ok := rt.endpoint.(btl.Filler); ok && len(frame) >= btl.MinFill {
		head := int(seq) % (len(frame) - btl.MinFill + 1)
		content := rt.content(make([]byte, len(frame)), seq)
		filler.Fill(frame[head:], datatype.Slice(content), copy(frame, content[:head]))
	} else {
		rt.content(frame, seq)
	}
	if p.body == 0 {
		rt.endpoint.Commit(p.more)
		return
	}
	rt.from.all.unseen.Add(1)
	rt.lent = rt.content(make([]byte, p.body), seq+1)
	rt.endpoint.(btl.Streamer).Stream(rt.lent)
}

func (rt *route) streamed() {
	if rt.lent == nil {
		rt.from.Errorf("Streamed was called, but no body is on its way to rank %d", rt.to.ID)
		return
	}
	clear(rt.lent) // Its owner may reuse it now.
	rt.lent = nil
	rt.resume()
	rt.from.all.countDone()
}

// expect checks that a frame, or a head, is the next in the plan.
func (rt *route) expect(frame []byte, body int) (p frameSpec, ok bool) {
	seq := rt.arrived.Load()
	p, ok = rt.planned(seq)
	switch {
	case !ok:
		rt.to.Errorf("a frame came from rank %d that was never sent, or came twice", rt.from.ID)
	case rt.landing != nil:
		rt.to.Errorf("a frame from rank %d overtook the body before it", rt.from.ID)
	case len(frame) != p.size || body != p.body:
		rt.to.Errorf("frame %d from rank %d has %d bytes and a body of %d, but was sent with %d and %d: lost, cut or out of order",
			seq, rt.from.ID, len(frame), body, p.size, p.body)
	default:
		return p, rt.intact("frame", frame, seq)
	}
	return p, false
}

func (rt *route) intact(what string, got []byte, seq int64) bool {
	if bytes.Equal(got, rt.content(make([]byte, len(got)), seq)) {
		return true
	}
	rt.to.Errorf("a %s of %d bytes from rank %d is damaged or out of order, after %d good ones", what, len(got), rt.from.ID, rt.arrived.Load())
	return false
}

func (rt *route) deliver(frame []byte) {
	p, ok := rt.expect(frame, 0)
	if !ok {
		return
	}
	if p.onArrival != nil {
		p.onArrival()
		rt.intact("frame, held while the Sink sent another,", frame, rt.arrived.Load())
	}
	rt.arrived.Add(1)
	rt.to.all.countDone()
}

func (rt *route) land(head []byte, n int) []byte {
	if _, ok := rt.expect(head, n); !ok {
		return nil
	}
	rt.landing = make([]byte, n)
	return rt.landing
}

func (rt *route) landed() {
	if rt.landing == nil {
		rt.to.Errorf("Landed was called without a Land")
		return
	}
	rt.intact("body", rt.landing, rt.arrived.Load()+1)
	rt.landing = nil
	rt.arrived.Add(1)
	rt.to.all.countDone()
}

// waitingFor says what the route is waiting for, if anything.
func (rt *route) waitingFor() string {
	sent, arrived := rt.sent.Load(), rt.arrived.Load()
	last, _ := rt.planned(max(sent-1, 0))
	switch {
	case arrived < sent:
		return fmt.Sprintf("%d of %d frames from rank %d have not reached rank %d", sent-arrived, sent, rt.from.ID, rt.to.ID)
	case last.body > 0 && sent > 0:
		return fmt.Sprintf("rank %d may still wait for Streamed(%d)", rt.from.ID, rt.to.ID)
	case rt.full.Load():
		return fmt.Sprintf("rank %d found the endpoint for rank %d full, and no Writable followed", rt.from.ID, rt.to.ID)
	}
	return ""
}
