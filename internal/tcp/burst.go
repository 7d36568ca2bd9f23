package tcp

import "time"

const (
	// A burst is quick if it has several frames and a poll follows its first within this time.
	quickBurst = 100 * time.Microsecond

	// After so many quick bursts in a row, the next is expected to be one too.
	fewestQuickBursts, mostQuickBursts = 4, 1 << 16
)

// A burst is the frames that a link may hold back until the next poll.
//
// The first leaves at once, since a program that starts one send and then computes should not have to poll. That
// costs a system call, which a program that always starts several and then waits is spared. Each time that it does
// otherwise, and so has a frame delayed, the link needs twice the evidence to hold a first frame again.
type burst struct {
	frames int
	poll   uint64 // The source had polled this often at the first frame.
	began  time.Time

	quick    int // This many bursts in a row have been quick.
	mistakes int
}

// add counts a frame, and reports whether to hold it back.
func (b *burst) add(polls uint64) (hold bool) {
	if b.poll != polls {
		b.end()
	}
	if b.frames++; b.frames > 1 {
		return true
	}
	b.poll, b.began = polls, time.Now()
	return b.holdsFirst()
}

func (b *burst) holdsFirst() bool { return b.quick >= fewestQuickBursts<<b.mistakes }

// end is called by the poll that follows the burst, or later.
func (b *burst) end() {
	switch {
	case b.frames == 0:
	case b.frames > 1 && time.Since(b.began) < quickBurst:
		b.quick++
	case b.holdsFirst() && b.quick < mostQuickBursts:
		b.quick, b.mistakes = 0, b.mistakes+1
	default:
		b.quick = 0
	}
	b.frames = 0
}
