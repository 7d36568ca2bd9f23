package vader

import (
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A filler chooses the stores that write long frames for one peer.
//
// An ordinary store must first take its line from the reader's cache, and the reader then takes it back. Between cores
// that share no cache, stores that bypass the caches move a frame twice as fast, and between others half as fast. Ranks
// may move, so now and then a frame is a trial: each kind writes one half, and is timed.
type filler struct {
	votes      int // A trial that bypassing wins adds one, up to maxVotes, and any other takes one.
	untilTrial int
	fence      atomic.Uint32 // A change to it waits for all earlier stores.
}

const (
	maxVotes       = 3
	framesPerTrial = 64
	// A trial that goes against the last ones is soon checked.
	framesPerRetrial = 2
)

func (f *filler) bypasses() bool { return f.votes > maxVotes/2 }

// Fill makes the endpoint a btl.Filler.
func (f *filler) Fill(dst, src []byte) {
	switch {
	case !cpu.CanBypass || len(src) > cpu.MaxChunk:
		cpu.CopyPreemptible(dst, src)
	case f.untilTrial == 0:
		f.trial(dst, src)
	case f.bypasses():
		f.untilTrial--
		cpu.CopyBypassing(dst, src)
	default:
		f.untilTrial--
		copy(dst, src)
	}
}

func (f *filler) trial(dst, src []byte) {
	half := len(src) / 2
	f.fence.Add(1)
	began := time.Now()
	copy(dst, src[:half])
	f.fence.Add(1)
	ordinary := time.Since(began)
	cpu.CopyBypassing(dst[half:], src[half:])
	f.fence.Add(1)
	f.vote(ordinary, time.Since(began)-ordinary)
}

// vote asks a margin of bypassing, since the reader's side is not timed, and may be slower from memory.
func (f *filler) vote(ordinary, bypassing time.Duration) {
	if ordinary > bypassing+bypassing/4 {
		f.votes = min(f.votes+1, maxVotes)
	} else {
		f.votes = max(f.votes-1, 0)
	}
	if f.untilTrial = framesPerRetrial; f.votes == 0 || f.votes == maxVotes {
		f.untilTrial = framesPerTrial
	}
}
