//go:build !race

package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// CanBypass says whether CopyBypassing differs from copy.
var CanBypass = cpu.X86.HasAVX

// CopyBypassing is copy with non-temporal stores, which go to memory and leave the caches out. They are done when it
// returns. The slices do not overlap, and src has at most MaxChunk bytes.
func CopyBypassing(dst, src []byte) {
	StartBypassing(dst, src)
	FinishBypassing()
}

// StartBypassing is CopyBypassing, but other processors may not see its stores before FinishBypassing.
func StartBypassing(dst, src []byte) {
	if !CanBypass {
		copy(dst, src)
		return
	}
	n := min(len(dst), len(src))
	head := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%LineSize), n)
	tail := head + (n-head)&^(LineSize-1)
	if tail > head {
		// Stores leave in order, so the partial lines at the ends come last, and are fetched meanwhile.
		WillWrite(&dst[0])
		WillWrite(&dst[n-1])
		bypassLines(&dst[head], &src[head], tail-head)
	}
	copy(dst[:head], src)
	copy(dst[tail:], src[tail:])
}

// FinishBypassing waits for the stores of any number of calls to StartBypassing.
func FinishBypassing()

// Invariant: dst starts a cache line, n is a positive number of whole lines, and both sides have n bytes.
//
//go:noescape
func bypassLines(dst, src *byte, n int)
