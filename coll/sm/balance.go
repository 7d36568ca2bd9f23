package sm

import (
	"slices"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// waitsPerBalance is how often an oversubscribed rank looks at where the others run.
const waitsPerBalance = 32

// balance moves this rank to another processor if its own has more than a fair share of the
// communicator's ranks. A step takes as long as the fullest processor needs to run each of them, and
// the kernel leaves ranks that keep yielding as unevenly as it found them. Nothing is bound.
func (seg *segment) balance() {
	here := cpu.Current()
	if seg.own.processor.Load() != int32(here) {
		seg.own.processor.Store(int32(here))
	}
	if seg.allowed == nil {
		seg.allowed = cpu.Allowed()
		seg.load = make([]int, len(seg.allowed))
	}
	if there := seg.chooseProcessor(here); there != here {
		seg.own.processor.Store(int32(there))
		cpu.MoveTo(there)
	}
}

// chooseProcessor returns where this rank should run, and notes which ranks share its processor now.
func (seg *segment) chooseProcessor(here int) int {
	clear(seg.load)
	seg.colocated = seg.colocated[:0]
	before := 0 // This counts the lower ranks here, so that only the surplus moves.
	for rank, block := range seg.rankBlocks {
		processor := int(block.processor.Load())
		if i, found := slices.BinarySearch(seg.allowed, processor); found {
			seg.load[i]++
		}
		if rank != seg.rank && processor == here {
			seg.colocated = append(seg.colocated, &seg.rankBlocks[rank])
		}
		if rank < seg.rank && processor == here {
			before++
		}
	}
	fairShare := (len(seg.rankBlocks) + len(seg.allowed) - 1) / len(seg.allowed)
	if least := slices.Min(seg.load); before >= fairShare && least < before {
		return seg.allowed[slices.Index(seg.load, least)]
	}
	return here
}

// colocatedWait reports whether all the ranks that share this one's processor have posted in this step.
// They are then likely to be waiting as it is, and a turn on the processor would be wasted on them.
func (seg *segment) colocatedWait() bool {
	for _, block := range seg.colocated {
		if step(block.cells[seg.now.cell()].step.Load()) != seg.now {
			return false
		}
	}
	return seg.allowed != nil // Until balance has run, it is not known who shares the processor.
}
