//go:build cgo && linux

package ucx

import "github.com/starling-mpi/starling/pml"

// UCX matches on one 64-bit word, under a mask. From the top, it holds:
//
//	25 bits  the tag, signed
//	20 bits  the sender's index in the receiver's table of processes
//	19 bits  the id of the receiver's context
const (
	contextBits = 19
	sourceBits  = 20
	tagShift    = contextBits + sourceBits

	maxContexts   = 1 << contextBits
	signalContext = maxContexts - 1 // It carries the signals about credit.
	maxRanks      = 1 << sourceBits
	maxTag        = 1<<23 - 1 // This lets -2*maxTag-2 fit too.

	contextMask uint64 = maxContexts - 1
	sourceMask  uint64 = (maxRanks - 1) << contextBits
	signMask    uint64 = 1 << 63
	digestMask  uint64 = (1<<pml.DigestBits - 1) << tagShift
	tagMask            = ^(contextMask | sourceMask)
)

func encode(context uint32, source, tag int) uint64 {
	return uint64(tag)<<tagShift | uint64(source)<<contextBits | uint64(context)
}

func decode(word uint64) (source, tag int) {
	return int(word & sourceMask >> contextBits), int(int64(word) >> tagShift)
}

// pattern returns the word and mask of a receive or probe.
func pattern(context uint32, from, tag int) (word, mask uint64) {
	mask = tagMask | sourceMask | contextMask
	if from == pml.AnySource {
		from, mask = 0, mask&^sourceMask
	}
	if tag == pml.AnyTag {
		tag, mask = 0, mask&^tagMask|signMask // The sign still counts, to keep out negative tags.
	} else if pml.IsCollectiveTag(tag) {
		mask &^= digestMask
	}
	return encode(context, from, tag), mask
}
