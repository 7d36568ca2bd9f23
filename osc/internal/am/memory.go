package am

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/osc"
)

// A part is one rank's share of a window, as a rank that can address it sees it.
type part struct {
	*control
	memory []byte
	viewer int // It is that rank.
}

// A control holds the words that go with a part, each in a cache line of its own.
type control struct {
	lock           lockWord
	_              [cpu.LineSize - 8]byte
	accumulateLock atomic.Uint64 // It names the holder, who updates elements that are not words.
	_              [cpu.LineSize - 8]byte
}

const controlSize = 2 * cpu.LineSize

// maxNodeBytes is beyond every address space, and keeps sums of sizes from overflowing.
const maxNodeBytes = 1 << 60

// allocate maps the parts of this node's ranks, in one segment that starts with their controls.
func (w *Window) allocate(g osc.Group, sizes []int) error {
	env := w.module.env
	var ranks, worldRanks []int
	for rank, worldRank := range g.WorldRanks() {
		if env.Node(worldRank) == env.Node(env.Rank()) {
			ranks, worldRanks = append(ranks, rank), append(worldRanks, worldRank)
		}
	}
	total, largest := wholePages(len(ranks)*controlSize), 0
	offsets := make([]int, len(ranks))
	for i, rank := range ranks {
		offsets[i] = total
		total = min(total+wholePages(min(sizes[rank], maxNodeBytes)), maxNodeBytes)
		largest = max(largest, sizes[rank])
	}
	need := largest
	if env.Sibling(worldRanks[0]) != nil && env.Sibling(worldRanks[len(ranks)-1]) != nil {
		need = total // One process holds it all.
	}
	refuse := func(cause error) error {
		return fmt.Errorf("cannot allocate a window of %d bytes on a rank, and %d on its node: %w", largest, total, cause)
	}

	key, err := g.NewKey()
	if err != nil {
		return err
	}
	if err = checkAffordable(need); err != nil {
		err = refuse(err)
	}
	if _, err := g.Exchange(nil, err); err != nil {
		return err
	}
	if w.segment, err = env.Segment(worldRanks, key, total); err != nil {
		return refuse(err)
	}
	bytes := w.segment.Bytes()
	for i, rank := range ranks {
		end := offsets[i] + sizes[rank]
		w.parts[rank] = &part{shm.At[control](bytes[i*controlSize:]), bytes[offsets[i]:end:end], g.Rank()}
	}
	return nil
}

func wholePages(size int) int {
	page := os.Getpagesize()
	return (size + page - 1) / page * page
}

// checkAffordable asks whether the system would promise one process so much memory. Shared memory is
// granted in any amount, and the answer would otherwise come as a kill, when the pages are touched.
func checkAffordable(size int) error {
	if size < 1<<20 {
		return nil
	}
	var probe []byte
	err := shm.WithAddressSpace(size, func() (err error) {
		probe, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		return err
	})
	if err != nil {
		return fmt.Errorf("the system grants no process so much: %w", err)
	}
	return unix.Munmap(probe)
}

func holder(rank int) uint64 { return uint64(rank) + 1 }

func (p *part) tryLockAccumulate() bool {
	return p.accumulateLock.Load() == 0 && p.accumulateLock.CompareAndSwap(0, holder(p.viewer))
}

func (c *control) unlockAccumulate() { c.accumulateLock.Store(0) }

// lockAccumulate spins, since the lock is held for microseconds, or until its holder's death is known.
func (p *part) lockAccumulate(job context.Context) error {
	const spinsPerYield = 32
	for spins := 1; !p.tryLockAccumulate(); spins++ {
		cpu.Pause()
		if spins%spinsPerYield == 0 {
			if job.Err() != nil {
				return context.Cause(job)
			}
			runtime.Gosched()
			cpu.Yield()
		}
	}
	return nil
}
