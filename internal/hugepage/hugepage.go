// Package hugepage asks the kernel to back much-used message buffers with huge pages. A copy between
// processes spends half its time pinning small pages, and next to none on huge ones.
package hugepage

import (
	"time"

	"github.com/starling-mpi/starling/internal/shm"
	"github.com/starling-mpi/starling/mca"
)

var enabled = mca.Bool("pml_base_huge_pages", true,
	"move much-used buffers to huge pages, which makes copies between processes twice as fast and can make up to 4m more of each resident")

const (
	frameSize = 2 << 20

	// Promoting a frame copies it, so that waits until its traffic can repay the cost. A large buffer
	// waits longer: memory limits its copies, so it gains less.
	fewestUses, mostUses = 4, 64
	// The kernel refuses while a peer is copying, and may split a page again later.
	trafficAfterRefusal = 16 * frameSize
	trafficAfterSuccess = 512 * frameSize

	// These bound the delay of one message. A slow answer means that the kernel had to make room.
	promotionsPerUse = 16
	tooSlow          = 50 * time.Millisecond
)

// A Promoter counts the traffic through each aligned 2 MiB frame of memory. The zero value does nothing.
type Promoter struct {
	traffic map[uintptr]int // in bytes; set back after each attempt
	promote func(frame uintptr) bool
}

// NewPromoter returns a Promoter that heeds the system's setting for transparent huge pages.
func NewPromoter(params *mca.Params) Promoter {
	if !enabled.In(params) {
		return Promoter{}
	}
	return Promoter{map[uintptr]int{}, newCollapser()}
}

// Use notes that memory is about to be sent or received, and reports whether any of it has just been
// promoted. Its content and address do not change, but the rest of the frames that it lies in may become
// resident.
func (p *Promoter) Use(memory []byte) (promoted bool) {
	start := shm.Address(memory)
	end, budget := start+uintptr(len(memory)), promotionsPerUse
	due := frameSize * min(max(len(memory)/frameSize, fewestUses), mostUses)
	for frame := start &^ (frameSize - 1); frame < end && budget > 0 && p.promote != nil; frame += frameSize {
		p.traffic[frame] += int(min(end, frame+frameSize) - max(start, frame))
		if p.traffic[frame] < due {
			continue
		}
		budget--
		began := time.Now()
		p.traffic[frame] = due - trafficAfterRefusal
		if p.promote(frame) {
			p.traffic[frame], promoted = due-trafficAfterSuccess, true
		}
		if time.Since(began) > tooSlow {
			p.promote = nil
		}
	}
	return promoted
}
