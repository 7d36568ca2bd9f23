package sm

import (
	"fmt"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/job"
)

// A step is a moment in a communicator's life: the number of a call in the high half, and of a step
// within it in the low. So ranks that disagree about one call are in step again for the next.
type step uint64

const oneCall step = 1 << 32

// before stays right when the count of calls wraps around.
func (s step) before(t step) bool { return int64(s-t) < 0 }

func (s step) nextCall() step { return s&^(oneCall-1) + oneCall }

// cell returns where the posts of a step go. Successive calls start far apart, so that the first post
// of one seldom waits for the readers of the last post of another.
func (s step) cell() int { return int((uint32(s>>32)*7 + uint32(s)) % depth) }

// A signature is what all ranks must agree on about a call. It goes with every post.
type envelope struct {
	size int64
	root int32
	call int32 // It has the collective's tag above the kind, which may be that of a part of the collective.
}

// everyone is the root of a collective that has none.
const everyone = -1

func (m *communicator) envelopeFor(kind coll.Kind, size, root int) envelope {
	return envelope{int64(size), int32(root), int32(m.c.Tag()<<8 | int(kind))}
}

func (s envelope) kind() coll.Kind { return coll.Kind(s.call) }
func (s envelope) tag() int        { return int(s.call >> 8) }

func (s envelope) String() string {
	switch {
	case s.kind() == coll.Barrier:
		return s.kind().String()
	case s.root == everyone:
		return fmt.Sprintf("%v of %d bytes", s.kind(), s.size)
	}
	return fmt.Sprintf("%v of %d bytes with root %d", s.kind(), s.size, s.root)
}

// A board is one rank's view of a communicator's segment.
//
// A call is a series of steps. In each, a rank may post once and read the posts of any others, which
// stay valid until it moves on. Every rank posts in a call's first step, if only its signature, so
// that ranks which wait for each other by mistake find out.
type segment struct {
	memory     job.Segment
	rankBlocks []rankBlock
	own        rankBlock
	rank       int
	slots      exchangeSlots

	now      step
	call     envelope
	consumed step              // all ranks have done with the steps before this one
	posted   [depth]postRecord // what this rank's cells hold
	dataUsed int               // up to the end of the latest post

	comm       *coll.Comm
	env        job.Env
	world      []int
	stopped    *atomic.Bool
	spins      int
	yields     bool // with other processes, on a processor
	waitSource *waitSource
	awaited    awaited

	waits         int
	allowed, load []int        // this process's processors, and the ranks on each
	colocated     []*rankBlock // of the other ranks on this one's processor
}

type postRecord struct {
	step step
	room stream.Span // in the tray
}

func newSegment(c *coll.Comm, memory job.Segment, l layout, m *module) *segment {
	engine := c.Env().Engine()
	seg := &segment{comm: c, memory: memory, rankBlocks: l.rankBlocks(memory.Bytes()), rank: c.Rank(),
		now: oneCall, consumed: oneCall, // a blank cell must not pass for a post
		env: c.Env(), world: c.WorldRanks(), stopped: &m.stopped, waitSource: &m.waitSource}
	seg.slots = newExchangeSlots(memory.Bytes()[l.rankBlocksSize():], seg.rank)
	seg.own = seg.rankBlocks[seg.rank]
	seg.own.processor.Store(int32(cpu.Current()))
	seg.yields = engine.Oversubscription() == job.AmongProcesses
	if engine.Oversubscription() == job.Alone {
		seg.spins = directSpins
	}
	return seg
}

// reserve returns room for this step's post, once all ranks have done with what was there.
func (seg *segment) reserve(n int) ([]byte, error) {
	if err := seg.acquireCell(seg.now); err != nil || n <= inlineSize {
		return seg.own.cells[seg.now.cell()].inline[:min(n, inlineSize)], err
	}
	room := seg.nextRoom(n)
	for i := range seg.posted {
		if p := &seg.posted[i]; p.room.Meets(room) && !p.step.before(seg.consumed) {
			if err := seg.awaitConsumed(p.step); err != nil {
				return nil, err
			}
		}
	}
	seg.posted[seg.now.cell()].room = room
	return room.Of(seg.own.data), nil
}

// occupy takes a step's cell, once all ranks have done with what was there. It does not return the
// cell, as checking that pointer would fetch the line for reading just before it is written.
func (seg *segment) acquireCell(s step) (err error) {
	p := &seg.posted[s.cell()]
	if !p.step.before(seg.consumed) {
		err = seg.awaitConsumed(p.step)
	}
	if err == nil {
		p.step, p.room = s, stream.Span{}
	}
	return err
}

// nextRoom goes round the tray, but only as far as posts of this size need, to keep to few pages.
func (seg *segment) nextRoom(n int) stream.Span {
	start := seg.dataUsed
	if start+n > min(len(seg.own.data), depth*shm.RoundUp(n, cpu.LineSize)) {
		start = 0
	}
	seg.dataUsed = shm.RoundUp(start+n, cpu.LineSize)
	return stream.Span{Start: start, End: start + n}
}

// publish shows what has been written to the room that reserve gave.
func (seg *segment) publish() {
	seg.publishCell(seg.now, uint32(seg.posted[seg.now.cell()].room.Start))
}

// announce has no fence, so that the first read of the step is under way together with the post.
func (seg *segment) publishCell(s step, offset uint32) {
	c := &seg.own.cells[s.cell()]
	c.call, c.offset = seg.call, offset
	cpu.Release(&c.step, uint64(s))
	seg.own.cells[s.nextCall().cell()].prefetch = 0 // while this rank waits for the others
	seg.wakeWaiters()
}

func (seg *segment) post(data []byte) error {
	if len(data) <= inlineSize { // which spares a short collective the calls of the general case
		err := seg.acquireCell(seg.now)
		if err == nil {
			copy(seg.own.cells[seg.now.cell()].inline[:], data)
			seg.publishCell(seg.now, 0)
		}
		return err
	}
	room, err := seg.reserve(len(data))
	if err == nil {
		cpu.CopyPreemptible(room, data)
		seg.publish()
	}
	return err
}

// read waits for a rank's post in this step, which has n bytes.
func (seg *segment) read(rank, n int) ([]byte, error) {
	c, err := seg.cellOf(rank)
	switch {
	case err != nil:
		return nil, err
	case n > inlineSize:
		return seg.rankBlocks[rank].data[c.offset:][:n], nil
	}
	return c.inline[:n], nil
}

// cellOf waits for a rank's post in this step.
func (seg *segment) cellOf(rank int) (*cell, error) {
	c := &seg.rankBlocks[rank].cells[seg.now.cell()]
	if step(c.step.Load()) != seg.now {
		if err := seg.awaitPost(rank, c); err != nil {
			return nil, err
		}
	}
	if c.call != seg.call {
		return nil, seg.mismatch(rank, c.call)
	}
	return c, nil
}

func (seg *segment) mismatch(rank int, theirs envelope) error {
	var sizes error
	if theirs.size != seg.call.size || theirs.root != seg.call.root || theirs.kind() != seg.call.kind() {
		sizes = fmt.Errorf("%w: rank %d of the job has called %v, and this rank %v", job.ErrMismatch, seg.world[rank], theirs, seg.call)
	}
	return seg.comm.Mismatch(rank, theirs.tag(), int(theirs.size), sizes)
}

// heardFromAll notes that every rank has posted in this step, and so has done with those before.
func (seg *segment) heardFromAll() { seg.consumed = seg.now }

// advance moves on to the call's next step.
func (seg *segment) advance() { seg.moveTo(seg.now + 1) }

// leave moves on to the next call, whether or not this one was completed. A rank whose job or communicator
// has failed stays where it is, or those that have yet to hear of that would take it for a mismatch.
func (seg *segment) endCall() {
	if !seg.stopped.Load() && !seg.comm.Abandoned() {
		seg.moveTo(seg.now.nextCall())
	}
}

func (seg *segment) moveTo(s step) {
	seg.now = s
	seg.own.progress.Store(uint64(s))
	seg.wakeWaiters()
}
