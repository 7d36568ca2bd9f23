package sm

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

// directSpins is how often a rank with a core to itself checks a cell before it waits through the engine.
// That takes a few microseconds, in which nothing else of this rank's is polled.
const directSpins = 128

// polledSpins is how often it checks even in a call that must not wait. A post that is on its way takes no longer,
// and a second attempt would cost more.
const polledSpins = 16

// directYields is how often a rank that shares its core with other processes yields before it does so.
const directYields = 3

// awaited is the job.Condition that a rank has moved past a step, or else has posted in it.
type awaited struct {
	block  *rankBlock
	step   step
	cell   *cell // It is nil if only progress ends the wait.
	waiter int

	comm *coll.Comm
	rank int // This rank owns block.
}

func (a *awaited) Explain() job.Call { return a.comm.WaitingFor(a.rank) }

func (a *awaited) Holds() bool {
	return a.cell != nil && step(a.cell.step.Load()) == a.step || a.step.before(step(a.block.progress.Load()))
}

// awaitPost waits until a rank's cell has its post for this step.
func (seg *segment) awaitPost(rank int, c *cell) error {
	if seg.spinFor(c, min(seg.spins, polledSpins)) {
		return nil
	}
	if err := seg.suspend(); err != nil {
		return err
	}
	if seg.spinFor(c, seg.spins) || seg.yields && seg.yieldFor(c) {
		return nil
	}
	if err := seg.await(rank, seg.now, c); err != nil {
		return err
	}
	if step(c.step.Load()) != seg.now {
		return fmt.Errorf("%w: rank %d of the job has left %v early, having met a mismatch itself", job.ErrMismatch, seg.world[rank], seg.call)
	}
	return nil
}

// suspend returns an error if the call is polled, and so must not wait.
func (seg *segment) suspend() error {
	err := seg.comm.Suspend()
	if err != nil {
		seg.moveTo(seg.now) // The next attempt may be long in coming, and a waiter must not miss the post.
	}
	return err
}

// spinFor looks at a cell, and not at the owner's progress, or that line would have to be fetched back.
func (seg *segment) spinFor(c *cell, spins int) (posted bool) {
	for range spins {
		cpu.Pause()
		if step(c.step.Load()) == seg.now {
			return true
		}
	}
	return false
}

// yieldFor hands the processor on a few times, which costs far less here than through the engine.
func (seg *segment) yieldFor(c *cell) (posted bool) {
	if seg.waits++; seg.waits%waitsPerBalance == 0 {
		seg.balance()
	}
	if seg.colocatedWait() && seg.spinFor(c, directSpins) {
		return true
	}
	for range directYields {
		cpu.Yield()
		if step(c.step.Load()) == seg.now {
			return true
		}
	}
	return false
}

// awaitConsumed waits until all ranks have moved past a step, and notes how far the slowest has got.
func (seg *segment) awaitConsumed(past step) error {
	slowest := seg.now
	for rank := range seg.rankBlocks {
		progress := &seg.rankBlocks[rank].progress
		for i := 0; i < seg.spins && !past.before(step(progress.Load())); i++ {
			cpu.Pause()
		}
		if !past.before(step(progress.Load())) {
			if err := seg.await(rank, past, nil); err != nil {
				return err
			}
		}
		if at := step(progress.Load()); at.before(slowest) {
			slowest = at
		}
	}
	seg.consumed = slowest
	return nil
}

func (seg *segment) await(rank int, s step, c *cell) error {
	seg.moveTo(seg.now) // Its fence finds any waiter that publishCell has missed.
	if err := seg.comm.Suspend(); err != nil {
		return err
	}
	engine := seg.env.Engine()
	engine.Lock()
	defer engine.Unlock()
	seg.awaited = awaited{block: &seg.rankBlocks[rank], step: s, cell: c, waiter: seg.rank, comm: seg.comm, rank: rank}
	seg.waitSource.add(engine, &seg.awaited)
	defer seg.waitSource.remove(&seg.awaited)
	return seg.comm.Until(&seg.awaited)
}

// wakeWaiters follows every store that a rank may be waiting for. A waiter sets hasWaiters before its last
// check, and the owner stores before it loads hasWaiters, so at least one of them sees the other. That
// takes a fence, which a post lacks. So moveTo, which has one, follows each post before any long wait.
func (seg *segment) wakeWaiters() {
	if seg.own.hasWaiters.Load() != 0 {
		seg.wakeEachWaiter()
	}
}

func (seg *segment) wakeEachWaiter() {
	seg.own.hasWaiters.Store(0)
	for i := range seg.own.waiters {
		for set := seg.own.waiters[i].Swap(0); set != 0; set &= set - 1 {
			seg.env.Ring(seg.world[i*64+bits.TrailingZeros64(set)])
		}
	}
}

// A waitSource asks for a wake-up on behalf of a rank's waits. It knows only those
// under way, so an idle communicator costs nothing. The engine's lock guards it.
type waitSource struct {
	waits      []*awaited
	registered bool
}

func (s *waitSource) add(engine *job.Engine, a *awaited) {
	if !s.registered {
		s.registered = true
		engine.OnArm(s.arm)
	}
	s.waits = append(s.waits, a)
}

func (s *waitSource) remove(a *awaited) {
	i := slices.Index(s.waits, a)
	s.waits = slices.Delete(s.waits, i, i+1)
}

// arm sets this rank's waiter bit in each block that it waits on. The engine then checks the conditions once more.
func (s *waitSource) arm() {
	for _, a := range s.waits {
		a.block.waiters[a.waiter/64].Or(1 << (a.waiter % 64))
		a.block.hasWaiters.Store(1)
	}
}
