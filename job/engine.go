package job

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A Source is something that the engine polls. Both methods are called with the lock held, and
// neither may block.
//
// Whoever takes the lock may leave work in a Source, such as bytes to flush: Poll follows within
// a few milliseconds, and Arm comes again before the engine sleeps.
type Source interface {
	// Poll does a bounded amount of work, and returns how many things happened.
	Poll() (events int)
	// Arm prepares for sleep. If idle, the engine may sleep until fd is readable or it is woken
	// through Engine.Wake or Env.Ring; a Source that has no descriptor returns -1. If not idle,
	// the engine polls again. To lose no event, arm first and look for work second.
	Arm() (fd int, idle bool)
}

// Oversubscription says whom a waiting rank competes with for a core, and so how it should wait.
type Oversubscription int

const (
	// Alone means that the rank has a core to itself, and may spin.
	Alone Oversubscription = iota
	// AmongProcesses means that the node has more ranks than cores.
	AmongProcesses
	// AmongGoroutines means that other ranks run in this process.
	AmongGoroutines
	// UnderQuota means that the ranks have less processor time than cores, so that even a wait on an
	// idle core takes time from a rank that computes.
	UnderQuota
)

// An Engine makes a rank's operations advance. Its one lock guards the state of all components.
// The package overview says who polls, and when.
type Engine struct {
	mu        sync.Mutex
	contended atomic.Int32 // It counts the goroutines blocked in Lock, for which a poller lets go.
	asleep    bool         // The background goroutine has armed the sources.
	err       error
	losses    []Loss

	sources    []Source
	conditions []condition
	onArm      []func()
	spare      *Request              // The released requests form a list.
	signalled  map[*Request]doneSite // These have an open Done channel.
	activity   uint64                // It counts completions and the sources' events.

	waiting
	oversubscription Oversubscription
	background       background

	ctx    context.Context
	cancel context.CancelCauseFunc
	onStop []func()
}

// Oversubscription returns whom the rank competes with for a core.
func (e *Engine) Oversubscription() Oversubscription { return e.oversubscription }

// Lock takes the engine's lock.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.queueForLock()
	}
	if e.asleep {
		// The caller may give the sources work that they were not armed for.
		e.asleep = false
		e.background.standBy()
	}
}

func (e *Engine) queueForLock() {
	e.contended.Add(1)
	e.mu.Lock()
	e.contended.Add(-1)
}

// Unlock releases the engine's lock.
func (e *Engine) Unlock() { e.mu.Unlock() }

// Register adds a Source. It needs the lock once the engine runs.
func (e *Engine) Register(s Source) { e.sources = append(e.sources, s) }

// Unregister removes a Source. It needs the lock, and may be called from a Poll.
func (e *Engine) Unregister(s Source) {
	e.sources = slices.DeleteFunc(slices.Clone(e.sources), func(other Source) bool { return other == s })
}

// OnArm adds a function that is called, with the lock held, before each sleep and before the last check of the
// Conditions. It can ask for a wake-up as a Source does, and costs the polls nothing. It needs the lock.
func (e *Engine) OnArm(f func()) { e.onArm = append(e.onArm, f) }

// Wake makes a sleeping engine poll. It needs no lock and never blocks.
func (e *Engine) Wake() { e.background.notify() }

// Poll polls each Source once. It needs the lock, and must not be called from a Source.
func (e *Engine) Poll() (events int) {
	e.notePoll()
	return e.poll()
}

// notePoll puts off the polls that are made only in case nobody else does.
func (e *Engine) notePoll() {
	e.background.notePoll()
	e.waitsUntilPoll = waitsPerPoll
}

// PollSoon makes the next Wait poll even if it has nothing to wait for. It is for a component that
// holds something back until its next poll, and needs the lock.
func (e *Engine) PollSoon() { e.waitsUntilPoll = 0 }

func (e *Engine) poll() (events int) {
	for _, s := range e.sources {
		if e.err != nil {
			return events
		}
		events += s.Poll()
	}
	e.activity += uint64(events)
	if len(e.conditions) > 0 {
		events += e.checkConditions()
	}
	return events
}

// Err returns why the engine has stopped, or nil. It needs the lock. No component is polled or
// given new work once it is set.
func (e *Engine) Err() error { return e.err }

// Context ends when the engine stops, with Err as its cause. It needs no lock.
func (e *Engine) Context() context.Context { return e.ctx }

// OnStop adds a function that is called, with the lock held, just before Stop fails the waits, or now
// if that is past. It needs the lock.
func (e *Engine) OnStop(f func()) {
	if e.err != nil {
		f()
	}
	e.onStop = append(e.onStop, f)
}

// Stop fails every wait, present and future, with err. It needs the lock. Only the first call
// counts. Components report a lost peer through Env.Fail instead.
func (e *Engine) Stop(err error) {
	if e.err != nil {
		return
	}
	e.err = err
	for _, f := range e.onStop {
		f()
	}
	e.cancel(err)
	for e.parked.First != nil {
		e.unpark(e.parked.First.Item)
	}
	for r := range e.signalled {
		e.closeSignal(r)
	}
}

// yieldLock lets other goroutines run and take the lock.
func (e *Engine) yieldLock() {
	e.Unlock()
	runtime.Gosched()
	e.Lock()
}
