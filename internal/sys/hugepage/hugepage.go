// Package hugepage asks the kernel to back much-used message buffers with huge pages. A copy between
// processes spends half its time pinning small pages, and next to none on huge ones.
//
// A promotion takes milliseconds. So the caller, who holds the engine's lock, only counts traffic, and a
// goroutine that lives while frames are due does the rest.
package hugepage

import (
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/mca"
)

var enabled = mca.Bool("pml_base_huge_pages", true,
	"move much-used buffers to huge pages, which makes copies between processes twice as fast")

const (
	frameSize = 2 << 20

	// Promoting a frame copies it, so that waits until its traffic can repay the cost. A large buffer
	// waits longer, as does one among many: memory limits its copies, so it gains less.
	fewestUses, mostUses = 4, 64
	framesPerUse         = 4
	// The kernel refuses while a peer is copying, and may split a page again later.
	trafficAfterRefusal = 16 * frameSize
	trafficAfterSuccess = 512 * frameSize

	// A thread that started at once could take the core from the caller, who still has the lock.
	startDelay = time.Millisecond
	// A slow answer means that the kernel had to make room.
	tooSlow = 50 * time.Millisecond
)

// A Promoter counts the traffic through each aligned 2 MiB frame of memory. The zero value does nothing.
type Promoter struct{ *promoter }

type promoter struct {
	promote func(frame uintptr) bool

	mu       sync.Mutex      // It is never held during a promotion.
	traffic  map[uintptr]int // It counts bytes, is set back at each attempt, and is nil once the kernel has been too slow.
	due      []uintptr       // The goroutine lives while there are any.
	queued   map[uintptr]bool
	promoted bool // A run of promotions has ended since the last Use.
}

// NewPromoter returns a Promoter that heeds the system's setting for transparent huge pages.
func NewPromoter(params *mca.Params) Promoter {
	if !enabled.In(params) {
		return Promoter{}
	}
	return newPromoter(new(collapser).collapse)
}

func newPromoter(promote func(frame uintptr) bool) Promoter {
	return Promoter{&promoter{promote: promote, traffic: map[uintptr]int{}, queued: map[uintptr]bool{}}}
}

// Use notes that memory is about to be sent or received, and reports whether a run of promotions has ended
// since the last call. A promotion changes no content or address.
func (p Promoter) Use(memory []byte) (promoted bool) {
	if p.promoter == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	start := shm.Address(memory)
	end := start + uintptr(len(memory))
	threshold := frameSize * min(max(len(memory)/frameSize, len(p.traffic)/framesPerUse, fewestUses), mostUses)
	for frame := start &^ (frameSize - 1); frame < end && p.traffic != nil; frame += frameSize {
		p.traffic[frame] += int(min(end, frame+frameSize) - max(start, frame))
		if p.traffic[frame] < threshold || p.queued[frame] {
			continue
		}
		p.traffic[frame], p.queued[frame] = threshold-trafficAfterRefusal, true
		if p.due = append(p.due, frame); len(p.due) == 1 {
			time.AfterFunc(startDelay, p.promoteDue)
		}
	}
	if len(p.due) == 0 { // One report covers all the frames of a large buffer.
		promoted, p.promoted = p.promoted, false
	}
	return promoted
}

func (p *promoter) promoteDue() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; len(p.due) > 0; p.due = p.due[1:] {
		frame, began := p.due[0], time.Now()
		p.mu.Unlock()
		promoted := p.promote(frame)
		p.mu.Lock()
		if time.Since(began) > tooSlow {
			p.traffic, p.due = nil, nil
			return
		}
		delete(p.queued, frame)
		if promoted {
			p.traffic[frame] -= trafficAfterSuccess - trafficAfterRefusal
			p.promoted = true
		}
	}
}
