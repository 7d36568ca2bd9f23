package job

import (
	"runtime"
	"time"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

const (
	// Waking a sleeping rank takes tens of microseconds, which is little beside this.
	pollBeforeParking = 2 * time.Millisecond
	// A rank with a core to itself polls twice as long as its last long wait, if that was within this.
	longestPolledWait = 8 * time.Millisecond
	// Among goroutines, waking is cheap and spinning keeps the awaited rank from running.
	yieldsBeforeParking = 32
	// Under a quota a yield is paid for too. So many cost about as much as to sleep and be woken.
	yieldsUnderQuota = 64

	// Yielding to the Go scheduler can wake a thread, so a poller does it seldom until it finds
	// that other goroutines were waiting to use the engine.
	yieldEvery = 250 * time.Microsecond
	// It then yields after a few polls, until this many yields in a row have let no other goroutine in.
	yieldsWhileShared = 16

	fullSpinBudget     = 64 // So many looks take a microsecond or two.
	pollsPerSpin       = 8
	pollsPerClockRead  = 16
	yieldsPerClockRead = 4 // On a busy machine, each can last a whole time slice.

	turnsBeforeFollowing = 8 // A poller heeds its context after so many turns of its loop.

	testsPerYield               = 8192 // In a loop, so many take about as long as yieldEvery.
	testsPerYieldAmongProcesses = 64   // So do so many that each give other processes a turn.
	testsPerYieldBesideOthers   = 16
)

// backoff decides how often a poller yields to the rank's other goroutines.
type backoff struct {
	sharedYields int // After this many more yields, the poller assumes that no other goroutine uses the engine.
	idleTests    int
	patience     time.Duration // It is how much longer than pollBeforeParking a poller polls.
}

// pollUntilReady makes w the poller. It returns false if nothing has happened for so long that w
// should park.
func (e *Engine) pollUntilReady(w *waiter) bool {
	e.poller = w
	e.backoff.sharedYields = max(e.backoff.sharedYields-1, 0)
	var idle idleness
	for turn := 1; ; turn++ {
		if e.locating > 0 {
			w.locate()
		}
		if e.spin(w) {
			idle = idleness{}
		} else {
			idle.polls++
		}
		if w.ready || e.err != nil {
			break
		}
		if turn == turnsBeforeFollowing {
			e.followContext(w)
		}
		if e.waking > 0 || e.contended.Load() > 0 {
			e.noteShared()
			e.yieldToOthers(idle.polls > 0)
		} else if idle.polls > 0 && !e.pause(&idle) && !w.ready && e.err == nil {
			e.poller = nil
			return false
		}
	}
	e.poller = nil
	return true
}

// spin polls a few times in a row, if the rank has a core to itself, and reports whether anything
// happened.
func (e *Engine) spin(w *waiter) bool {
	if e.Poll() > 0 {
		return true
	}
	for i := 0; i < pollsPerSpin && e.oversubscription == Alone && !w.ready && e.contended.Load() == 0; i++ {
		cpu.Pause()
		if e.poll() > 0 {
			return true
		}
	}
	return false
}

// noteShared records that several goroutines use the engine.
func (e *Engine) noteShared() {
	e.backoff.sharedYields = yieldsWhileShared
	if !e.background.shared.Load() {
		e.background.shared.Store(true)
	}
}

// idleness measures a run of polls that found nothing.
type idleness struct {
	polls     int
	since     time.Time
	nextYield time.Duration
}

// elapsed starts the clock at its first call, so that short waits do not read it.
func (idle *idleness) elapsed() time.Duration {
	if idle.since.IsZero() {
		idle.since, idle.nextYield = time.Now(), yieldEvery
		return 0
	}
	return time.Since(idle.since)
}

// pause passes the time between two polls. It returns false when it is time to park.
func (e *Engine) pause(idle *idleness) bool {
	switch e.oversubscription {
	case AmongGoroutines:
		e.yieldLock()
		return idle.polls < yieldsBeforeParking
	case UnderQuota:
		if idle.polls >= yieldsUnderQuota {
			return false
		}
		fallthrough
	case AmongProcesses:
		cpu.Yield()
		if idle.polls%yieldsPerClockRead == 0 && idle.elapsed() > pollBeforeParking {
			return false
		}
	}
	if idle.polls%pollsPerClockRead != 0 {
		return true
	}
	elapsed := idle.elapsed()
	if e.backoff.sharedYields > 0 || elapsed > idle.nextYield {
		idle.nextYield = elapsed + yieldEvery
		e.backoff.sharedYields = max(e.backoff.sharedYields-1, 0)
		e.yieldToOthers(true)
	}
	return elapsed < pollBeforeParking+e.backoff.patience
}

// noteParked adapts the polling to a wait whose poller has parked, and has then been woken after so long. Ranks that
// take turns to compute for a few milliseconds thus pay for no wake-ups, while one long wait restores early sleep.
func (e *Engine) noteParked(asleep time.Duration) {
	wait := pollBeforeParking + e.backoff.patience + asleep
	if e.backoff.patience = 0; wait <= longestPolledWait && e.oversubscription == Alone {
		e.backoff.patience = 2*wait - pollBeforeParking
	}
}

// yieldToOthers lets the rank's other goroutines run. They may be on a thread that waits for this very
// core, which only the kernel can hand over.
func (e *Engine) yieldToOthers(toThreadsToo bool) {
	parkedBefore := e.parked.Last
	e.Unlock()
	runtime.Gosched()
	if toThreadsToo {
		cpu.Yield()
	}
	e.Lock()
	if e.parked.Last != parkedBefore {
		e.noteShared()
	}
}

// SpinBudget returns how often a caller may look for one particular event while it keeps the lock, before
// it waits in the ordinary way. It needs the lock.
func (d *Driver) SpinBudget() int {
	if d.oversubscription != Alone || d.isShared() {
		return 1
	}
	return fullSpinBudget
}

// YieldIfIdle is for a caller that has spent its SpinBudget in vain. If other ranks need the core and a poll finds
// nothing, it gives them a turn and returns true, so that another look may spare the ordinary wait. It needs the
// lock, and keeps it.
func (d *Driver) YieldIfIdle() bool {
	if d.oversubscription != AmongProcesses || d.isShared() || d.contended.Load() > 0 || d.Poll() > 0 || d.err != nil {
		return false
	}
	cpu.Yield()
	return true
}

// isShared reports whether other goroutines use the engine, or have done so lately.
func (e *Engine) isShared() bool {
	return e.poller != nil || e.waking > 0 || e.backoff.sharedYields > 0
}

// PollIfDue is for the end of a blocking call that did not have to wait. It polls after PollSoon, and
// otherwise now and then. It needs the lock.
func (d *Driver) PollIfDue() { d.pollIfDue() }

func (e *Engine) pollIfDue() {
	if e.waitsUntilPoll--; e.waitsUntilPoll < 0 {
		e.Poll()
	}
}

// Try polls once for a caller that will not wait, and reports whether nothing happened. Such a caller is likely to
// loop, so Try yields whenever others are known to need the core, and seldom otherwise. It needs the lock, and may
// let go of it meanwhile.
func (d *Driver) Try() (idle bool) {
	if d.notePoll(); d.poll() > 0 { // Poll would cost a call.
		d.backoff.idleTests = 0
		return false
	}
	d.backoff.idleTests++
	switch {
	case d.contended.Load() > 0 || d.waking > 0 || d.poller != nil || d.backoff.idleTests%testsPerYield == 0:
	case d.oversubscription == Alone:
		return true
	case d.oversubscription != AmongGoroutines && d.backoff.idleTests%testsPerYieldAmongProcesses != 0:
		cpu.Yield()
		return true
	}
	d.yieldToOthers(d.oversubscription != AmongGoroutines)
	return true
}

// TryBesideOthers is Try for a caller that awaits the work of another goroutine, which the engine may not know of yet.
func (d *Driver) TryBesideOthers() {
	if d.Try() && d.oversubscription != AmongGoroutines &&
		(d.oversubscription != Alone || d.backoff.idleTests%testsPerYieldBesideOthers == 0) {
		d.yieldToOthers(d.oversubscription == Alone) // Otherwise Try has yielded to threads.
	}
}
