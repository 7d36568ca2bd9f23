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

// A step is a position in a communicator's collectives: the number of a call in the high half, and of a step
// within it in the low. So ranks that disagree about one call are in step again for the next.
type step uint64

const oneCall step = 1 << 32

// before stays right when the count of calls wraps around.
func (s step) before(t step) bool { return int64(s-t) < 0 }

func (s step) nextCall() step { return s&^(oneCall-1) + oneCall }

// cell returns where the posts of a step go. Successive calls start far apart, so that the first post
// of one seldom waits for the readers of the last post of another.
func (s step) cell() int { return int((uint32(s>>32)*7 + uint32(s)) % depth) }

// An envelope is what all ranks must agree on about a call. It goes with every post.
type envelope struct {
	size int64
	root int32
	call int32 // This packs the tag above the kind, which may be that of one part of the collective.
}

// everyone is the root of a collective that has none.
const everyone = -1

// unshared is the size of a collective whose ranks know only their own.
const unshared = -1

func (m *communicator) envelopeFor(kind coll.Kind, size, root int) envelope {
	return envelope{int64(size), int32(root), int32(m.c.Tag()<<8 | int(kind))}
}

// blockSizes sums up the sizes of a call's blocks, where they differ but all ranks know them.
type blockSizes struct {
	total, longest int
	hash           uint64
}

func (s *blockSizes) add(size int) {
	const goldenRatio = 0x9e3779b97f4a7c15
	s.total, s.longest = s.total+size, max(s.longest, size)
	s.hash = (s.hash ^ s.hash>>32 + uint64(size)) * goldenRatio
}

// envelopeForBlocks puts a hash of the sizes in place of the root, so ranks that divide one total differently disagree.
func (m *communicator) envelopeForBlocks(kind coll.Kind, sizes blockSizes) envelope {
	return m.envelopeFor(kind, sizes.total, -2-int(sizes.hash>>34))
}

func (s envelope) kind() coll.Kind { return coll.Kind(s.call) }
func (s envelope) tag() int        { return int(s.call >> 8) }

func (s envelope) String() string {
	switch {
	case s.size == unshared && s.root >= 0:
		return fmt.Sprintf("%v with root %d", s.kind(), s.root)
	case s.kind() == coll.Barrier, s.size == unshared:
		return s.kind().String()
	case s.root < everyone:
		return fmt.Sprintf("%v of %d bytes in blocks whose sizes hash to %x", s.kind(), s.size, -s.root)
	case s.root == everyone:
		return fmt.Sprintf("%v of %d bytes", s.kind(), s.size)
	}
	return fmt.Sprintf("%v of %d bytes with root %d", s.kind(), s.size, s.root)
}

// A segment is one rank's view of a communicator's shared memory. Only the running collective uses it.
type segment struct {
	memory     job.Segment
	rankBlocks []rankBlock
	own        rankBlock
	rank       int
	slots      exchangeSlots

	now      step
	call     envelope
	consumed step              // All ranks have finished reading the steps before this one.
	posted   [depth]postRecord // Each record says what one of this rank's cells holds.
	dataUsed int               // The latest post in the data area ends here.

	comm       *coll.Comm
	env        job.Env
	world      []int
	stopped    *atomic.Bool
	spins      int
	yields     bool // The rank shares its processor with other processes.
	waitSource *waitSource
	awaited    awaited

	waits         int
	allowed, load []int        // load[i] counts the ranks on allowed[i], a processor that this process may use.
	colocated     []*rankBlock // These other ranks run on this rank's processor.
}

type postRecord struct {
	step step
	room stream.Span // The post takes this part of the data area.
}

func newSegment(c *coll.Comm, memory job.Segment, l layout, m *module) *segment {
	engine := c.Env().Engine()
	seg := &segment{comm: c, memory: memory, rankBlocks: l.rankBlocks(memory.Bytes()), rank: c.Rank(),
		now: oneCall, consumed: oneCall, // A zeroed cell must not pass for a post.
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

// reserve returns room for this step's post, once all ranks have finished reading what was there.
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

// acquireCell takes a step's cell, once all ranks have finished reading it. It does not return the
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

// nextRoom uses the data area as a ring, but only as far as posts of this size need, to touch few pages.
func (seg *segment) nextRoom(n int) stream.Span {
	start := seg.dataUsed
	if start+n > min(len(seg.own.data), depth*shm.RoundUp(n, cpu.LineSize)) {
		start = 0
	}
	seg.dataUsed = shm.RoundUp(start+n, cpu.LineSize)
	return stream.Span{Start: start, End: start + n}
}

// publish lets the other ranks read what has been written to the room that reserve gave.
func (seg *segment) publish() {
	seg.publishCell(seg.now, uint32(seg.posted[seg.now.cell()].room.Start))
}

// publishCell has no fence, so that the first read of the step is under way together with the post.
func (seg *segment) publishCell(s step, offset uint32) {
	c := &seg.own.cells[s.cell()]
	c.call, c.offset = seg.call, offset
	cpu.Release(&c.step, uint64(s))
	seg.own.cells[s.nextCall().cell()].prefetch = 0 // The fetch overlaps with the wait for the others.
	seg.wakeWaiters()
}

func (seg *segment) post(data []byte) error {
	if len(data) > inlineSize {
		room, err := seg.reserve(len(data))
		if err == nil {
			cpu.CopyPreemptible(room, data)
			seg.publish()
		}
		return err
	}
	i := seg.now.cell()
	if seg.posted[i].step == seg.now { // The call has posted before it was suspended.
		return nil
	}
	if err := seg.acquireCell(seg.now); err != nil {
		return err
	}
	if len(data) > 0 {
		copy(seg.own.cells[i].inline[:], data)
	}
	seg.publishCell(seg.now, 0)
	return nil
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
	maySend := theirs.size == unshared || seg.call.size == unshared
	return seg.comm.Mismatch(rank, theirs.tag(), int(theirs.size), sizes, !maySend)
}

// heardFromAll notes that every rank has posted in this step, and so has finished reading those before.
func (seg *segment) heardFromAll() { seg.consumed = seg.now }

// advance moves on to the call's next step.
func (seg *segment) advance() { seg.moveTo(seg.now + 1) }

// endCall moves on to the next call, whether or not this one was completed. A suspended call stays where it is.
// So does a rank whose job or communicator has failed, or those that have yet to hear would take it for a mismatch.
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
