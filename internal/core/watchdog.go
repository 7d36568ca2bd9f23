package core

import (
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
)

const (
	// A wait is long once it has lasted this long, and nothing is done for one that is not.
	longWait = 200 * time.Millisecond
	// Each inspection comes after twice the time of the last, within these bounds.
	minInterval  = time.Millisecond
	maxInterval  = longWait
	idleInterval = time.Second // It takes the place of maxInterval while nothing waits.
	// No timer can be seen, so a rank counts as stuck only after this long.
	stuckAfter  = 4 * time.Second
	sampleEvery = time.Second
	// Inspections and samples hold up the program, so among many goroutines they get rarer, to take only this share of its time.
	timeShare = 100
)

// A watchdog ends waits that nothing else can: those for a rank that has called Finalize (watchdog_finalize.go),
// and calls that only release, in a deadlock or a panic (watchdog_deadlock.go). It inspects the engine's waits a
// few times a second, so the calls themselves pay nothing. Watchdogs exchange control messages through the PML
// (watchdog_control.go), and so work under every launcher.
//
// The engine's lock guards it.
type watchdog struct {
	session *Session
	engine  *job.Driver
	wake    chan struct{}
	exited  chan struct{}
	retired bool // All ranks are in Finalize, so no more control messages may be sent.

	activity   uint64 // It is the engine's, at the last inspection.
	quietSince time.Time

	goroutines goroutineSample

	controlChannel
	finalizeTracker
	releases
}

func startWatchdog(s *Session) *watchdog {
	w := &watchdog{session: s, engine: s.engine, wake: make(chan struct{}, 1), exited: make(chan struct{}), quietSince: time.Now()}
	w.refused, w.subscribers, w.peers = map[sendID]bool{}, map[int]finalizeFlags{}, map[int]finalizeFlags{}
	w.pendingReplies, w.freed = map[*job.Request]*pendingReply{}, map[uint32]*Comm{}
	go w.run()
	return w
}

func (w *watchdog) run() {
	defer close(w.exited)
	interval, inspections := maxInterval, pacer{}
	for timer := time.NewTimer(interval); ; timer.Reset(max(interval, min(inspections.pause, stuckAfter))) {
		select {
		case <-w.engine.Context().Done():
			timer.Stop()
			return
		case <-w.wake:
		case <-timer.C:
		}
		w.engine.Inspect(func(seen job.Inspection) {
			defer inspections.ran(time.Now())
			switch {
			case w.inspect(seen):
				interval = minInterval // The next wait of a WaitAll or a collective is likely lost too.
			case seen.Waiting || w.finalizing != nil:
				interval = min(2*interval, maxInterval)
			default:
				interval = min(2*interval, idleInterval)
			}
		})
		w.goroutines.takeIfWanted(w.activity)
	}
}

// inspect reports whether it has failed a wait.
func (w *watchdog) inspect(seen job.Inspection) (failed bool) {
	if w.retired || w.engine.Err() != nil {
		return false
	}
	if w.quietFor(seen.Activity) == 0 {
		w.quietSince = time.Now()
	}
	if w.activity = seen.Activity; time.Since(w.lastControl) >= longWait {
		w.recentControls = 0
	}
	w.readControls()
	var waits []job.Wait // A busy rank lists none, so that it allocates nothing.
	if seen.Longest >= longWait || w.finalizing != nil || w.hasLostWaits || len(w.freed) > 0 {
		waits = w.withFinalize(seen.Waits())
	}
	if slices.ContainsFunc(waits, isLong) {
		w.listen()
	}
	w.forgetFreed(waits)
	w.checkCollectives(waits)
	w.announceFinalize(waits)
	failed = w.failLostWaits(waits)
	w.hasLostWaits = w.hasLostWaits || failed
	w.watchForDeadlock(waits)
	return failed
}

// quietFor returns how long no operation has ended and no bytes have moved, the watchdogs' own aside.
func (w *watchdog) quietFor(activity uint64) time.Duration {
	if activity-w.activity > w.recentControls*eventsPerControl {
		return 0
	}
	return time.Since(w.quietSince)
}

// stuck reports whether nothing on this rank can end one of its waits, as far as can be seen.
func (w *watchdog) stuck(waits []job.Wait) bool {
	mayEnd := func(wait job.Wait) bool { return wait.For < stuckAfter || hasDeadline(wait) }
	return len(waits) > 0 && time.Since(w.quietSince) >= stuckAfter && !slices.ContainsFunc(waits, mayEnd) && w.allInCalls()
}

// allInCalls reports whether a recent sample found each goroutine of the program blocked in the library.
// It asks for the next one, which is too slow to take under the lock.
func (w *watchdog) allInCalls() bool {
	age, every := time.Since(w.goroutines.taken), max(sampleEvery, w.goroutines.pause)
	w.goroutines.wanted = age >= every
	return w.goroutines.found == hang.InCall && age < 2*every
}

// A goroutineSample says what the goroutines of the program were doing. It belongs to the watchdog's goroutine.
type goroutineSample struct {
	wanted   bool
	found    hang.GoroutineState
	taken    time.Time
	activity uint64 // It is the engine's, from before the sample.
	pacer
}

func (c *goroutineSample) takeIfWanted(activity uint64) {
	if c.wanted {
		c.wanted, c.taken, c.activity = false, time.Now(), activity
		c.found = hang.BusiestGoroutine()
		c.ran(c.taken)
	}
}

// A pacer keeps a recurring task within timeShare. It goes by the quicker of the last two runs, since on a
// busy machine any one of them may have lost the processor.
type pacer struct{ last, pause time.Duration }

func (p *pacer) ran(began time.Time) {
	took := time.Since(began)
	p.last, p.pause = took, timeShare*min(took, p.last)
}

// retire ends the watchdog's part in the job, before the messaging layer's last exchange. It takes the
// engine's lock.
func (w *watchdog) retire() {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.retired = true
	w.stopListening()
}

func isLong(wait job.Wait) bool { return wait.For >= longWait && !wait.Watched }

func hasDeadline(wait job.Wait) bool {
	_, ok := wait.Context.Deadline()
	return ok
}
