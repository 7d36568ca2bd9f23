package shmem

import (
	"bytes"
	"os"
	"slices"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// zero clears memory, and leaves the pages that cost nothing costing nothing.
func zero(memory []byte) {
	page := os.Getpagesize()
	start := min(int(-shm.Address(memory)%uintptr(page)), len(memory))
	end := start + (len(memory)-start)/page*page
	clear(memory[:start])
	zeroPages(memory[start:end], page)
	clear(memory[end:])
}

// clearWritten writes only where it must. In private memory, reading an untouched page costs none.
func clearWritten(memory []byte) {
	var zeros [4096]byte
	for piece := range slices.Chunk(memory, len(zeros)) {
		if !bytes.Equal(piece, zeros[:len(piece)]) {
			clear(piece)
		}
		cpu.PreemptionPoint()
	}
}
