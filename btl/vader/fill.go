package vader

import (
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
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
	longTrial        = 8 << 10
)

func (f *filler) bypasses() bool { return f.votes > maxVotes/2 }

// Fill makes the endpoint a btl.Filler.
func (f *filler) Fill(dst []byte, src datatype.Buffer, offset int) {
	bytes, contiguous := src.Bytes()
	switch {
	case !cpu.CanBypass || len(dst) > cpu.MaxChunk:
		src.PackAt(dst, offset)
		return
	case f.untilTrial > 0:
		f.untilTrial--
	case contiguous:
		f.trial(dst, bytes[offset:][:len(dst)])
		return
	default:
		n := f.packedTrial(dst, src, offset)
		dst, offset = dst[n:], offset+n
	}
	switch bypasses := f.bypasses(); {
	case contiguous && bypasses:
		cpu.CopyBypassing(dst, bytes[offset:])
	case contiguous:
		copy(dst, bytes[offset:])
	case bypasses:
		packBypassing(dst, src, offset)
	default:
		src.PackAt(dst, offset)
	}
}

// packBypassing packs through a stage in the first-level cache. Each part ends with a line of dst, since
// only whole lines can bypass.
func packBypassing(dst []byte, src datatype.Buffer, offset int) {
	var stage [4 << 10]byte
	for len(dst) > 0 {
		n := src.PackAt(stage[:min(len(dst), len(stage)-int(shm.Address(dst)%lineSize))], offset)
		cpu.StartBypassing(dst, stage[:n])
		dst, offset = dst[n:], offset+n
	}
	cpu.FinishBypassing()
}

// packedTrial fills the start of dst, and returns its length. It packs first, so that only the stores are timed.
func (f *filler) packedTrial(dst []byte, src datatype.Buffer, offset int) int {
	var stage [longTrial]byte
	n := src.PackAt(stage[:min(len(dst), len(stage))], offset)
	f.trial(dst, stage[:n])
	return n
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
	bypassing := time.Since(began) - ordinary
	// The reader's side is not timed, and may be slower from memory. So bypassing must win by a margin, which in
	// a short trial the cost of its fence already is.
	if len(src) >= longTrial {
		bypassing += bypassing / 4
	}
	f.vote(ordinary, bypassing)
}

func (f *filler) vote(ordinary, bypassing time.Duration) {
	if ordinary > bypassing {
		f.votes = min(f.votes+1, maxVotes)
	} else {
		f.votes = max(f.votes-1, 0)
	}
	if f.untilTrial = framesPerRetrial; f.votes == 0 || f.votes == maxVotes {
		f.untilTrial = framesPerTrial
	}
}
