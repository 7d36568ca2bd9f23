package shmem

import (
	"golang.org/x/sys/unix"
	"slices"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

const pagesPerQuery = 4096

// zeroPages clears whole pages. Even reading a page of shared memory makes it real, so those that are
// not resident, being untouched or in swap, are discarded. Resident ones must not be: a network adapter
// may have pinned them, and would go on using the old pages.
func zeroPages(memory []byte, page int) {
	var states [pagesPerQuery]byte
	for part := range slices.Chunk(memory, pagesPerQuery*page) {
		states := states[:len(part)/page]
		if !shm.QueryResidence(part, states) {
			clearWritten(part)
			continue
		}
		for start, end := 0, 0; start < len(states); start = end {
			resident := states[start] & 1
			for end < len(states) && states[end]&1 == resident {
				end++
			}
			// MADV_REMOVE refuses private memory, which PEs have if they are goroutines.
			if run := part[start*page : end*page]; resident == 1 || unix.Madvise(run, unix.MADV_REMOVE) != nil {
				clearWritten(run)
			}
		}
	}
}
