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
type signature struct {
	size int64
	root int32
	call int32 // It has the collective's tag above the kind, which may be that of a part of the collective.
}

// everyone is the root of a collective that has none.
const everyone = -1

func (m *communicator) sign(kind coll.Kind, size, root int) signature {
	return signature{int64(size), int32(root), int32(m.c.Tag()<<8 | int(kind))}
}

func (s signature) kind() coll.Kind { return coll.Kind(s.call) }
func (s signature) tag() int        { return int(s.call >> 8) }

func (s signature) String() string {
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
type board struct {
	segment job.Segment
	desks   []desk
	own     desk
	rank    int
	shuttle shuttle

	now      step
	call     signature
	settled  step           // all ranks have done with the steps before this one
	posted   [depth]posting // what this rank's cells hold
	trayUsed int            // up to the end of the latest post

	comm       *coll.Comm
	env        job.Env
	world      []int
	stopped    *atomic.Bool
	spins      int
	takesTurns bool // with other processes, on a processor
	sleepers   *sleepers
	awaited    awaited

	waits         int
	allowed, load []int   // this process's processors, and the ranks on each
	neighbours    []*desk // of the other ranks on this one's processor
}

type posting struct {
	step step
	room stream.Span // in the tray
}

func newBoard(c *coll.Comm, segment job.Segment, l layout, m *module) *board {
	engine := c.Env().Engine()
	b := &board{comm: c, segment: segment, desks: l.desks(segment.Bytes()), rank: c.Rank(),
		now: oneCall, settled: oneCall, // a blank cell must not pass for a post
		env: c.Env(), world: c.WorldRanks(), stopped: &m.stopped, sleepers: &m.sleepers}
	b.shuttle = newShuttle(segment.Bytes()[l.desksSize():], b.rank)
	b.own = b.desks[b.rank]
	b.own.processor.Store(int32(cpu.Current()))
	b.takesTurns = engine.Oversubscription() == job.AmongProcesses
	if engine.Oversubscription() == job.Alone {
		b.spins = directSpins
	}
	return b
}

// reserve returns room for this step's post, once all ranks have done with what was there.
func (b *board) reserve(n int) ([]byte, error) {
	if err := b.occupy(b.now); err != nil || n <= inlineSize {
		return b.own.cells[b.now.cell()].inline[:min(n, inlineSize)], err
	}
	room := b.nextRoom(n)
	for i := range b.posted {
		if p := &b.posted[i]; p.room.Meets(room) && !p.step.before(b.settled) {
			if err := b.settle(p.step); err != nil {
				return nil, err
			}
		}
	}
	b.posted[b.now.cell()].room = room
	return room.Of(b.own.tray), nil
}

// occupy takes a step's cell, once all ranks have done with what was there. It does not return the
// cell, as checking that pointer would fetch the line for reading just before it is written.
func (b *board) occupy(s step) (err error) {
	p := &b.posted[s.cell()]
	if !p.step.before(b.settled) {
		err = b.settle(p.step)
	}
	if err == nil {
		p.step, p.room = s, stream.Span{}
	}
	return err
}

// nextRoom goes round the tray, but only as far as posts of this size need, to keep to few pages.
func (b *board) nextRoom(n int) stream.Span {
	start := b.trayUsed
	if start+n > min(len(b.own.tray), depth*shm.RoundUp(n, cpu.LineSize)) {
		start = 0
	}
	b.trayUsed = shm.RoundUp(start+n, cpu.LineSize)
	return stream.Span{Start: start, End: start + n}
}

// publish shows what has been written to the room that reserve gave.
func (b *board) publish() { b.announce(b.now, uint32(b.posted[b.now.cell()].room.Start)) }

// announce has no fence, so that the first read of the step is under way together with the post.
func (b *board) announce(s step, offset uint32) {
	c := &b.own.cells[s.cell()]
	c.call, c.offset = b.call, offset
	cpu.Release(&c.step, uint64(s))
	b.own.cells[s.nextCall().cell()].claim = 0 // while this rank waits for the others
	b.wakeSleepers()
}

func (b *board) post(data []byte) error {
	if len(data) <= inlineSize { // which spares a short collective the calls of the general case
		err := b.occupy(b.now)
		if err == nil {
			copy(b.own.cells[b.now.cell()].inline[:], data)
			b.announce(b.now, 0)
		}
		return err
	}
	room, err := b.reserve(len(data))
	if err == nil {
		cpu.CopyPreemptible(room, data)
		b.publish()
	}
	return err
}

// read waits for a rank's post in this step, which has n bytes.
func (b *board) read(rank, n int) ([]byte, error) {
	c, err := b.cellOf(rank)
	switch {
	case err != nil:
		return nil, err
	case n > inlineSize:
		return b.desks[rank].tray[c.offset:][:n], nil
	}
	return c.inline[:n], nil
}

// cellOf waits for a rank's post in this step.
func (b *board) cellOf(rank int) (*cell, error) {
	c := &b.desks[rank].cells[b.now.cell()]
	if step(c.step.Load()) != b.now {
		if err := b.awaitPost(rank, c); err != nil {
			return nil, err
		}
	}
	if c.call != b.call {
		return nil, b.mismatch(rank, c.call)
	}
	return c, nil
}

func (b *board) mismatch(rank int, theirs signature) error {
	var sizes error
	if theirs.size != b.call.size || theirs.root != b.call.root || theirs.kind() != b.call.kind() {
		sizes = fmt.Errorf("%w: rank %d of the job has called %v, and this rank %v", job.ErrMismatch, b.world[rank], theirs, b.call)
	}
	return b.comm.Mismatch(rank, theirs.tag(), int(theirs.size), sizes)
}

// heardFromAll notes that every rank has posted in this step, and so has done with those before.
func (b *board) heardFromAll() { b.settled = b.now }

// advance moves on to the call's next step.
func (b *board) advance() { b.moveTo(b.now + 1) }

// leave moves on to the next call, whether or not this one was completed. A rank whose job or communicator
// has failed stays where it is, or those that have yet to hear of that would take it for a mismatch.
func (b *board) leave() {
	if !b.stopped.Load() && !b.comm.Abandoned() {
		b.moveTo(b.now.nextCall())
	}
}

func (b *board) moveTo(s step) {
	b.now = s
	b.own.progress.Store(uint64(s))
	b.wakeSleepers()
}
