package sm

import (
	"slices"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// waitsPerSpread is how often a crowded rank looks at where the others run.
const waitsPerSpread = 32

// spread moves this rank to another processor if its own has more than a fair share of the
// communicator's ranks. A step takes as long as the fullest processor needs to run each of them, and
// the kernel leaves ranks that keep yielding as unevenly as it found them. Nothing is bound.
func (b *board) spread() {
	here := cpu.Current()
	if b.own.processor.Load() != int32(here) {
		b.own.processor.Store(int32(here))
	}
	if b.allowed == nil {
		b.allowed = cpu.Allowed()
		b.load = make([]int, len(b.allowed))
	}
	clear(b.load)
	b.neighbours = b.neighbours[:0]
	before := 0 // lower ranks here, so that only the surplus moves
	for rank, d := range b.desks {
		processor := int(d.processor.Load())
		if i, found := slices.BinarySearch(b.allowed, processor); found {
			b.load[i]++
		}
		if rank != b.rank && processor == here {
			b.neighbours = append(b.neighbours, &b.desks[rank])
		}
		if rank < b.rank && processor == here {
			before++
		}
	}
	fairShare := (len(b.desks) + len(b.allowed) - 1) / len(b.allowed)
	if least := slices.Min(b.load); before >= fairShare && least < before {
		there := b.allowed[slices.Index(b.load, least)]
		b.own.processor.Store(int32(there))
		cpu.MoveTo(there)
	}
}

// neighboursWait reports whether all the ranks that share this one's processor have posted in this step.
// They are then likely to be waiting as it is, and a turn on the processor would be wasted on them.
func (b *board) neighboursWait() bool {
	for _, d := range b.neighbours {
		if step(d.cells[b.now.cell()].step.Load()) != b.now {
			return false
		}
	}
	return b.allowed != nil // or else they are not known yet
}
