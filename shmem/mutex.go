package shmem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/mpi"
)

// A Mutex is a lock for all the goroutines of all PEs. Waiters sleep, and are served in order of
// arrival. It is not reentrant, and any goroutine of the holder's PE may unlock it.
type Mutex struct {
	// This is Mellor-Crummey and Scott's queue lock. A locker swaps its ticket into tail, and so learns
	// whom it follows. Messages take the place of the flags that the two would otherwise poll.
	tail   Sym[ticket]
	home   int           // Only this PE's tail is used.
	holder atomic.Uint64 // It is a ticket of this PE, or 0.
}

// A ticket names one locker: a PE, and a slot that no other locker of that PE has. It is never 0.
type ticket uint64

func newTicket(pe, slot int) ticket { return ticket(pe)<<32 | ticket(slot) }

func (t ticket) pe() int   { return int(t >> 32) }
func (t ticket) slot() int { return int(uint32(t)) }

// A locker hears on one tag that the lock is its own, and on another who follows it.
func (t ticket) grantTag() int     { return 2 * t.slot() }
func (t ticket) successorTag() int { return 2*t.slot() + 1 }

// NewMutex returns an unlocked Mutex, which lasts until Close. It is collective, as Alloc is.
func NewMutex(w *World) (*Mutex, error) {
	tail, err := alloc[ticket](w, "NewMutex", 1)
	if err != nil {
		return nil, err
	}
	d := w.domain
	m := &Mutex{tail: tail, home: tail.block.serial % d.comm.Size()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.mutexes = append(d.mutexes, m)
	return m, nil
}

// Lock waits for the lock, and takes it.
func (m *Mutex) Lock() error {
	_, err := m.acquire("Lock", func(d *domain, mine ticket) (bool, error) {
		predecessor, err := FetchOp(m.tail, mine, m.home, 0, mpi.Replace)
		if err == nil && predecessor != 0 {
			err = d.awaitPredecessor(predecessor, mine)
		}
		return err == nil, err
	})
	return err
}

// TryLock takes the lock if nobody holds it or waits for it, and reports whether it did.
func (m *Mutex) TryLock() (bool, error) {
	return m.acquire("TryLock", func(_ *domain, mine ticket) (bool, error) {
		last, err := CompareSwap(m.tail, 0, mine, m.home, 0)
		return err == nil && last == 0, err
	})
}

func (m *Mutex) acquire(call string, attempt func(*domain, ticket) (bool, error)) (bool, error) {
	if m == nil || m.tail.block == nil {
		return false, noJobError(call, nilMutex)
	}
	d := m.tail.block.domain
	slot, err := d.slots.take()
	if err != nil {
		return false, d.fail(call, err)
	}
	mine := newTicket(d.comm.Rank(), slot)
	locked, err := attempt(d, mine)
	if locked {
		m.holder.Swap(uint64(mine)) // Swap reads too, so that the race detector sees the last Unlock.
	} else {
		d.slots.release(slot)
	}
	return locked, d.fail(call, err)
}

// awaitPredecessor waits until the predecessor hands the lock on.
func (d *domain) awaitPredecessor(predecessor, mine ticket) error {
	granted := d.comm.Irecv(mpi.Buffer{}, predecessor.pe(), mine.grantTag())
	announced := d.comm.Isend(mpi.Ptr(&mine), predecessor.pe(), predecessor.successorTag())
	if err := d.awaitReceive(granted); err != nil {
		return err
	}
	_, err := announced.Wait()
	return err
}

// awaitReceive is a Wait that Close ends.
func (d *domain) awaitReceive(r mpi.Request) error {
	defer context.AfterFunc(d.open, func() { r.Cancel() })()
	_, err := r.Wait()
	if errors.Is(err, mpi.ErrCanceled) {
		return errClosed
	}
	return err
}

// Unlock is Quiet, and then gives up the lock. It is mpi.ErrArg if this PE does not hold it.
func (m *Mutex) Unlock() error {
	if m == nil || m.tail.block == nil {
		return noJobError("Unlock", nilMutex)
	}
	d := m.tail.block.domain
	held, err := m.release()
	if !held {
		err = cmp.Or(d.window.Err(), fmt.Errorf("%w: this PE does not hold the Mutex", mpi.ErrArg))
	}
	return d.fail("Unlock", err)
}

func (m *Mutex) release() (held bool, err error) {
	d, mine := m.tail.block.domain, ticket(m.holder.Swap(0))
	if mine == 0 {
		return false, nil
	}
	defer d.slots.release(mine.slot())
	if err := d.window.FlushAll(); err != nil {
		return true, err
	}
	if last, err := CompareSwap(m.tail, mine, 0, m.home, 0); err != nil || last == mine {
		return true, err
	}
	var successor ticket
	if err := d.awaitReceive(d.comm.Irecv(mpi.Ptr(&successor), mpi.AnySource, mine.successorTag())); err != nil {
		return true, err
	}
	return true, d.comm.Send(mpi.Buffer{}, successor.pe(), successor.grantTag())
}

// unlockAll lets PEs that wait for this one's Mutexes get as far as Close.
func (d *domain) unlockAll() error {
	d.mu.Lock()
	mutexes := d.mutexes
	d.mu.Unlock()
	for _, m := range mutexes {
		if _, err := m.release(); err != nil {
			return err
		}
	}
	return nil
}

// slots numbers a PE's lockers, from 1.
type slots struct {
	mu     sync.Mutex
	last   int
	vacant []int
}

// maxSlots keeps tags within the least MaxTag.
const maxSlots = 1<<22 - 1

func (s *slots) take() (slot int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.vacant); n > 0 {
		slot, s.vacant = s.vacant[n-1], s.vacant[:n-1]
		return slot, nil
	}
	if s.last == maxSlots {
		return 0, fmt.Errorf("%w: this PE already holds or waits for %d locks, which is the limit", mpi.ErrArg, maxSlots)
	}
	s.last++
	return s.last, nil
}

func (s *slots) release(slot int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vacant = append(s.vacant, slot)
}
