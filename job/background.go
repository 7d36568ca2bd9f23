package job

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/fdlimit"
	"github.com/starling-mpi/starling/internal/sys/poller"
)

// tick is how long the sources may go unpolled before the background goroutine steps in.
const tick = time.Millisecond

// Each look of the background goroutine takes the core for some 20 µs. So it looks less often where processes share
// the cores, and once so many looks in a row have found that others poll. A few still come after one tick, to notice
// a program that has begun to compute for less than a longTick at a time.
const (
	longTick          = 4 * tick
	looksUntilBusy    = 64
	looksPerShortTick = 8
)

// background is the state of the goroutine that polls when nobody else does. It is read without
// the engine's lock, so that checking on a busy engine does not disturb the poller.
type background struct {
	wake   chan struct{}
	polled atomic.Bool   // Someone has polled since the goroutine last looked.
	wanted atomic.Uint32 // It is 1 if the goroutine should step in now, whoever polled before.

	shared   atomic.Bool // Several goroutines have used the engine since the goroutine last looked.
	holdingP atomic.Bool

	watcher *poller.Watcher
	exited  chan struct{}
}

func (b *background) notify() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *background) notePoll() {
	if !b.polled.Load() { // A load is far cheaper than a store.
		b.polled.Store(true)
	}
}

// standBy wakes the goroutine, to step in after a tick unless someone polls.
func (b *background) standBy() {
	b.notePoll()
	b.notify()
}

// takeOver wakes the goroutine, to step in at once.
func (b *background) takeOver() {
	b.polled.Store(false)
	b.wanted.Store(1)
	b.notify()
	if b.holdingP.Load() {
		cpu.FutexWake(&b.wanted)
	}
}

// occupySpareP keeps the rank's goroutines on one thread while they take turns at the engine.
//
// A rank on one core has a second P, so that this goroutine can run beside one that computes. But an
// idle P makes Go wake a thread whenever a goroutine is readied, and the two threads then pass the
// core back and forth, which makes each message four times as slow. So from when several goroutines
// have met at the engine until the polling stops, this goroutine spends its ticks holding that P.
func (b *background) occupySpareP() {
	if runtime.NumCPU() != 1 || !b.shared.Swap(false) || runtime.GOMAXPROCS(0) != 2 {
		return
	}
	runtime.Gosched() // No goroutine must be left waiting on this P.
	b.holdingP.Store(true)
	for polled := true; polled && b.wanted.Load() == 0; polled = b.polled.Swap(false) {
		cpu.FutexWait(&b.wanted, tick)
		if !b.shared.Swap(false) {
			runtime.Gosched() // Otherwise Go preempts this goroutine, and gives the P to one that waits its turn.
		}
	}
	b.holdingP.Store(false)
}

func (e *Engine) runBackground() {
	b := &e.background
	defer close(b.exited)
	defer func() { b.watcher.Close() }()
	timer := time.NewTimer(tick)
	defer timer.Stop()

	for needless := 0; ; {
		othersPoll := b.polled.Swap(false)
		if (b.wanted.Swap(0) != 0 || !othersPoll) && e.pollUntilArmed() {
			timer.Stop()
			needless = 0
		} else {
			b.occupySpareP()
			needless++
			timer.Reset(e.untilNextLook(needless))
		}
		select {
		case <-b.wake:
		case <-timer.C:
		case <-e.ctx.Done():
			return
		}
	}
}

// untilNextLook is given how many looks in a row have left the polling to others.
func (e *Engine) untilNextLook(needless int) time.Duration {
	if e.oversubscription == AmongProcesses || needless > looksUntilBusy && needless%looksPerShortTick != 0 {
		return longTick
	}
	return tick
}

// pollUntilArmed polls until there is nothing to do, and arms the sources. It gives up if someone
// else is about to poll, since arming would only make peers ring for nothing.
func (e *Engine) pollUntilArmed() bool {
	e.queueForLock()
	defer e.Unlock()
	e.asleep = false
	for e.err == nil {
		if e.poll() == 0 && e.arm() {
			e.asleep = true
			return true
		}
		if e.waking > 0 {
			return false
		}
		e.Unlock()
		runtime.Gosched()
		e.queueForLock()
		if e.background.polled.Load() {
			return false
		}
	}
	return false
}

// arm reports whether every source is armed and idle.
func (e *Engine) arm() bool {
	for _, s := range e.sources {
		fd, idle := s.Arm()
		if !idle || e.err != nil {
			return false
		}
		if fd < 0 {
			continue
		}
		if err := e.background.watch(fd); err != nil {
			e.Stop(fmt.Errorf("cannot wait for messages: %w", fdlimit.Advise(err)))
			return false
		}
	}
	for _, f := range e.onArm {
		f()
	}
	return e.checkConditions() == 0
}

// watch wakes the goroutine, once, when fd is readable.
func (b *background) watch(fd int) (err error) {
	if b.watcher == nil {
		if b.watcher, err = poller.NewWatcher(b.notify); err != nil {
			return err
		}
	}
	return b.watcher.Watch(fd)
}
