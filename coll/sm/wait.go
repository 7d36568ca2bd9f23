package sm

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

// directSpins is how often a rank with a core to itself looks before it waits through the engine: for
// a few microseconds, in which nothing else of this rank's is polled.
const directSpins = 128

// directYields is the same for a rank that shares its core with other processes.
const directYields = 3

// awaited is the job.Condition that a rank has moved past a step, or else has posted in it.
type awaited struct {
	desk   *desk
	step   step
	cell   *cell // nil if a post will not do
	waiter int

	comm *coll.Comm
	rank int // whose desk it is
}

func (a *awaited) Explain() job.Call { return a.comm.WaitingFor(a.rank) }

func (a *awaited) Holds() bool {
	return a.cell != nil && step(a.cell.step.Load()) == a.step || a.step.before(step(a.desk.progress.Load()))
}

// awaitPost waits until a rank's cell has its post for this step.
func (b *board) awaitPost(rank int, c *cell) error {
	if b.spinFor(c, b.spins) || b.takesTurns && b.yieldFor(c) {
		return nil
	}
	if err := b.await(rank, b.now, c); err != nil {
		return err
	}
	if step(c.step.Load()) != b.now {
		return fmt.Errorf("%w: rank %d of the job has left %v early, having met a mismatch itself", job.ErrMismatch, b.world[rank], b.call)
	}
	return nil
}

// spinFor looks at a cell, and not at the owner's progress, or that line would have to be fetched back.
func (b *board) spinFor(c *cell, spins int) (posted bool) {
	for range spins {
		cpu.Pause()
		if step(c.step.Load()) == b.now {
			return true
		}
	}
	return false
}

// yieldFor hands the processor on a few times, which costs far less here than through the engine.
func (b *board) yieldFor(c *cell) (posted bool) {
	if b.waits++; b.waits%waitsPerSpread == 0 {
		b.spread()
	}
	if b.neighboursWait() && b.spinFor(c, directSpins) {
		return true
	}
	for range directYields {
		cpu.Yield()
		if step(c.step.Load()) == b.now {
			return true
		}
	}
	return false
}

// settle waits until all ranks have moved past a step, and notes how far the slowest has got.
func (b *board) settle(past step) error {
	slowest := b.now
	for rank := range b.desks {
		progress := &b.desks[rank].progress
		for i := 0; i < b.spins && !past.before(step(progress.Load())); i++ {
			cpu.Pause()
		}
		if !past.before(step(progress.Load())) {
			if err := b.await(rank, past, nil); err != nil {
				return err
			}
		}
		if at := step(progress.Load()); at.before(slowest) {
			slowest = at
		}
	}
	b.settled = slowest
	return nil
}

func (b *board) await(rank int, s step, c *cell) error {
	b.moveTo(b.now) // for a sleeper that announce has missed
	engine := b.env.Engine()
	engine.Lock()
	defer engine.Unlock()
	b.awaited = awaited{desk: &b.desks[rank], step: s, cell: c, waiter: b.rank, comm: b.comm, rank: rank}
	b.sleepers.add(engine, &b.awaited)
	defer b.sleepers.remove(&b.awaited)
	return b.comm.Until(&b.awaited)
}

// wakeSleepers follows every store that a rank may be waiting for. A sleeper knocks before its last
// look, and the owner stores before it looks for a knock, so at least one of them sees the other. That
// takes a fence, which a post lacks. So moveTo, which has one, follows each post before any long wait.
func (b *board) wakeSleepers() {
	if b.own.knocked.Load() != 0 {
		b.ringSleepers()
	}
}

func (b *board) ringSleepers() {
	b.own.knocked.Store(0)
	for i := range b.own.sleepers {
		for set := b.own.sleepers[i].Swap(0); set != 0; set &= set - 1 {
			b.env.Ring(b.world[i*64+bits.TrailingZeros64(set)])
		}
	}
}

// sleepers is the job.Source that asks for a wake-up on behalf of a rank's waits. It knows only those
// under way, so an idle communicator costs nothing. The engine's lock guards it.
type sleepers struct {
	waits      []*awaited
	registered bool
}

func (s *sleepers) add(engine *job.Engine, a *awaited) {
	if !s.registered {
		s.registered = true
		engine.Register(s)
	}
	s.waits = append(s.waits, a)
}

func (s *sleepers) remove(a *awaited) {
	i := slices.Index(s.waits, a)
	s.waits = slices.Delete(s.waits, i, i+1)
}

// Poll has nothing to do, as the engine checks the conditions.
func (*sleepers) Poll() (events int) { return 0 }

// Arm knocks at each desk that is waited on. The engine then takes the last look.
func (s *sleepers) Arm() (fd int, idle bool) {
	for _, a := range s.waits {
		a.desk.sleepers[a.waiter/64].Or(1 << (a.waiter % 64))
		a.desk.knocked.Store(1)
	}
	return -1, true
}
