package shm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// The collector knows nothing of slices into a mapping, so nobody can tell when the last is gone. A
// retired range therefore stays addressable, and passes through two states:
//
//	quarantined --(enough was retired after it, and nobody touched it meanwhile)--> free --> mapped again
//
// A range is unmapped only under a limit on the address space.
const (
	quarantineRanges = 1024
	quarantineBytes  = 512 << 20
	// Under ulimit -v, each state may take this fraction of the limit, and the last range besides.
	limitShare = 16
)

// retired belongs to the process and not to a session, because the address space does.
var retired rangePool

type rangePool struct {
	mu          sync.Mutex
	quarantine  [][]byte // The oldest range comes first.
	quarantined int      // It counts bytes.
	free        [][]byte // They are sorted by address, and no two touch.
}

func rlimit(resource int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt
	}
	return int(min(limit.Cur, math.MaxInt))
}

func (p *rangePool) add(pages []byte) {
	blank(pages)
	share := rlimit(unix.RLIMIT_AS) / limitShare
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(pages)
	for earlier := len(p.quarantine) - 1; earlier > 0; earlier-- {
		if len(p.quarantine) <= quarantineRanges && p.quarantined-len(p.quarantine[0]) < min(quarantineBytes, share) {
			break
		}
		if oldest := p.dequeue(); blankIfTouched(oldest) {
			p.enqueue(oldest)
		} else {
			p.release(oldest)
		}
	}
	p.free = slices.DeleteFunc(p.free, func(pages []byte) bool {
		if len(pages) > share {
			unmap(pages)
			return true
		}
		share -= len(pages)
		return false
	})
}

func (p *rangePool) enqueue(pages []byte) {
	p.quarantine, p.quarantined = append(p.quarantine, pages), p.quarantined+len(pages)
}

func (p *rangePool) dequeue() (pages []byte) {
	pages, p.quarantine = p.quarantine[0], p.quarantine[1:]
	p.quarantined -= len(pages)
	return pages
}

// blankIfTouched reports whether a stale slice has been used since the pages were last blanked. Under
// mlockall, and in some sandboxes, even blank pages are resident, and there is no telling.
func blankIfTouched(pages []byte) bool {
	if !anyResident(pages) {
		return false
	}
	blank(pages)
	// It looks twice, since the slice may be in use at this moment.
	return !anyResident(pages[:1]) || !anyResident(pages[len(pages)-os.Getpagesize():])
}

func anyResident(pages []byte) bool {
	var states [4096]byte
	for part := range slices.Chunk(pages, len(states)*os.Getpagesize()) {
		if QueryResidence(part, states[:]) && slices.ContainsFunc(states[:], func(state byte) bool { return state&1 != 0 }) {
			return true
		}
	}
	return false
}

// release frees a range, and joins it to its neighbours so that larger mappings fit.
func (p *rangePool) release(pages []byte) {
	i, _ := slices.BinarySearchFunc(p.free, pages, func(a, b []byte) int { return cmp.Compare(Address(a), Address(b)) })
	p.free = slices.Insert(p.free, i, pages)
	for _, i := range []int{i + 1, i} {
		if 0 < i && i < len(p.free) && Address(p.free[i-1])+uintptr(len(p.free[i-1])) == Address(p.free[i]) {
			p.free[i-1] = extend(p.free[i-1], len(p.free[i]))
			p.free = slices.Delete(p.free, i, i+1)
		}
	}
}

// take returns free pages for size bytes, or nil.
func (p *rangePool) take(size int) (pages []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.free, func(pages []byte) bool { return len(pages) >= size })
	if i < 0 {
		return nil
	}
	size = RoundUp(size, os.Getpagesize())
	if pages, p.free[i] = p.free[i][:size], p.free[i][size:]; len(p.free[i]) == 0 {
		p.free = slices.Delete(p.free, i, i+1)
	}
	return pages
}

// unmapOne gives a free range back to the system, or else the oldest in quarantine.
func (p *rangePool) unmapOne() (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.free) > 0:
		unmap(p.free[0])
		p.free = p.free[1:]
	case len(p.quarantine) > 0:
		unmap(p.dequeue())
	default:
		return false
	}
	return true
}

// WithAddressSpace calls mmap, which maps size bytes. For as long as ulimit -v may be what refuses
// them, it gives up a retired range and calls mmap again.
func WithAddressSpace(size int, mmap func() error) error {
	for {
		err := mmap()
		if !errors.Is(err, unix.ENOMEM) {
			return err
		}
		limit := rlimit(unix.RLIMIT_AS)
		if limit == math.MaxInt {
			return err
		}
		if size > limit || !retired.unmapOne() {
			return fmt.Errorf("%w; ulimit -v allows this process %d bytes of address space in all", err, limit)
		}
	}
}
