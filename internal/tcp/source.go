package tcp

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/poller"
	"github.com/starling-mpi/starling/job"
)

const (
	// Sockets that have been quiet for this many polls are looked at only once a lookEvery, so that
	// their system calls do not slow down the polling of shared memory.
	pollsUntilQuiet = 256
	lookEvery       = 2 * time.Microsecond
)

// A source is the half of a Mesh that the engine drives. The engine's lock guards all but the callbacks.
type source struct {
	env     job.Env
	engine  *job.Engine
	sink    Sink
	poller  *poller.Poller
	buffers pool

	links   map[int]*Link // The key is the peer.
	sockets map[int]*Link // It holds the connected links, by descriptor.
	recent  *Link         // This link received last.
	busy    []*Link       // The poller does not watch these, of which the oldest comes first.
	asked   [maxBusy + 1]unix.PollFd
	peeked  []*Link // These may have something that Peek has left.
	blocked int     // This many links wait for room.
	pending []*Link // These have something to write or to tell the Sink.

	polls      uint64
	peeks      int  // It counts those since the last poll.
	delivering bool // A poll is reading the sockets.
	quietPolls int
	lastLook   time.Time

	hasCallbacks atomic.Bool
	callbackMu   sync.Mutex
	callbacks    []func()
}

func (s *source) open(env job.Env, config Config) (err error) {
	s.env, s.engine, s.buffers.maxFrame = env, env.Engine(), config.MaxFrame
	s.links, s.sockets = map[int]*Link{}, map[int]*Link{}
	s.poller, err = poller.New()
	return err
}

func (s *source) close() {
	if s.poller != nil {
		s.poller.Close()
		s.poller = nil
	}
}

func (s *source) link(peer int) (l *Link, isNew bool) {
	if l = s.links[peer]; l != nil {
		return l, false
	}
	l = &Link{source: s, peer: peer, fd: -1}
	s.links[peer] = l
	return l, true
}

// post has the next poll call f. It is how the Mesh's goroutines reach the engine: they never take
// its lock, so Close can wait for them whoever holds that.
func (s *source) post(f func()) {
	s.callbackMu.Lock()
	s.callbacks = append(s.callbacks, f)
	s.hasCallbacks.Store(true)
	s.callbackMu.Unlock()
	s.engine.Wake()
}

// runCallbacks counts as no event, or the periodic checks would make a job that hangs look busy.
func (s *source) runCallbacks() {
	s.callbackMu.Lock()
	callbacks := s.callbacks
	s.callbacks = nil
	s.hasCallbacks.Store(false)
	s.callbackMu.Unlock()
	for _, f := range callbacks {
		f()
	}
}

// Poll implements job.Source.
func (s *source) Poll() (events int) {
	if s.hasCallbacks.Load() {
		s.runCallbacks()
	}
	if len(s.peeked) > 0 {
		events += s.catchUp()
	}
	if len(s.pending) > 0 { // What has been held back must not wait for the look.
		events += s.advancePending()
	}
	if len(s.sockets) > 0 && s.worthLooking() {
		s.delivering = true
		events += s.look()
		s.delivering = false
	}
	if len(s.pending) > 0 {
		events += s.advancePending()
	}
	s.polls, s.peeks = s.polls+1, 0
	return events
}

func (s *source) worthLooking() bool {
	if s.quietPolls < pollsUntilQuiet {
		s.quietPolls++
		return true
	}
	if time.Since(s.lastLook) < lookEvery {
		return false
	}
	s.lastLook = time.Now()
	return true
}

// look reads each socket that has something, once. A lone one is simply tried, which saves each message a system call.
func (s *source) look() (events int) {
	if s.recent != nil && len(s.sockets) == 1 && s.blocked == 0 {
		return s.read(s.recent)
	}
	if len(s.busy) > 0 {
		var askPoller bool
		if events, askPoller = s.lookAtBusy(); !askPoller {
			return events
		}
	}
	ready, err := s.poller.Poll()
	if err != nil {
		s.cannotPoll(err)
	}
	for i := 0; i < ready && s.engine.Err() == nil; i++ {
		fd, readable, writable := s.poller.Event(i)
		l := s.sockets[fd]
		if l == nil {
			continue
		}
		if writable && l.blocked {
			l.setBlocked(false)
			l.scheduleIfNeeded()
		}
		if readable {
			s.read(l)
		}
		events, s.quietPolls = events+1, 0
	}
	return events
}

func (s *source) cannotPoll(cause error) {
	s.engine.Stop(fmt.Errorf("cannot poll the TCP connections: %w", cause))
}

func (s *source) read(l *Link) (events int) {
	if l.fd < 0 || s.engine.Err() != nil || !l.read() {
		return 0
	}
	s.noteRead(l)
	return 1
}

// advancePending advances each scheduled link once. Those that are scheduled meanwhile wait their turn.
func (s *source) advancePending() (events int) {
	due := len(s.pending)
	for i := range due {
		l := s.pending[i]
		l.scheduled = false
		if l.fd >= 0 && s.engine.Err() == nil {
			l.advance()
		}
	}
	s.pending = append(s.pending[:0], s.pending[due:]...)
	return due
}

// Arm implements job.Source. The poller's descriptor is readable for as long as any socket is ready,
// and post wakes the engine, so there is no moment at which an event could slip through.
func (s *source) Arm() (fd int, idle bool) {
	for len(s.busy) > 0 {
		s.watchAgain(s.busy[0])
	}
	s.lastLook = time.Time{}
	idle = len(s.pending) == 0 && len(s.peeked) == 0 && !s.hasCallbacks.Load()
	if len(s.sockets) == 0 {
		return -1, idle
	}
	return s.poller.FD(), idle
}
