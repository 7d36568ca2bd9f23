package daemon

import (
	"strings"
	"sync"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A store is a host's part of the job's key-value space. mpirun holds all values. A host fetches
// one when a rank first asks for it, and once for all its ranks.
type store struct {
	report func(frame.Frame)

	mu          sync.Mutex
	values      map[string]string
	pendingGets map[string][]func(value string, found bool)
	waiting     []func(passed bool, result []byte)
	failed      bool
}

func newStore(report func(frame.Frame)) *store {
	return &store{report: report, values: map[string]string{}, pendingGets: map[string][]func(string, bool){}}
}

func (s *store) Put(key, value string) {
	s.mu.Lock()
	s.values[key] = value
	s.mu.Unlock()
	s.report(frame.Text(protocol.Put, 0, 0, key+"="+value))
}

func (s *store) Get(key string, answer func(string, bool)) {
	s.mu.Lock()
	value, known := s.values[key]
	if known || strings.Contains(key, "=") {
		s.mu.Unlock()
		answer(value, known)
		return
	}
	defer s.mu.Unlock()
	if s.pendingGets[key] = append(s.pendingGets[key], answer); len(s.pendingGets[key]) == 1 {
		s.report(frame.Text(protocol.Get, 0, 0, key))
	}
}

func (s *store) setValue(entry string) {
	key, value, found := strings.Cut(entry, "=")
	s.mu.Lock()
	if found {
		s.values[key] = value
	}
	answers := s.pendingGets[key]
	delete(s.pendingGets, key)
	s.mu.Unlock()
	for _, answer := range answers {
		answer(value, found)
	}
}

// barrier takes an Arrive frame.
func (s *store) barrier(arrival frame.Frame, answer func(passed bool, result []byte)) {
	s.mu.Lock()
	failed := s.failed
	if !failed {
		s.waiting = append(s.waiting, answer)
	}
	s.mu.Unlock()
	if failed {
		answer(false, nil)
	} else {
		s.report(arrival)
	}
}

// release ends the barrier. After one that is not passed, all later ones fail.
func (s *store) release(passed bool, result []byte) {
	s.mu.Lock()
	answers := s.waiting
	s.waiting, s.failed = nil, s.failed || !passed
	s.mu.Unlock()
	for _, answer := range answers {
		answer(passed, result)
	}
}

// A backend serves one rank's PMI requests.
type backend struct {
	*store
	rank int
}

func (b backend) Init()     { b.report(frame.Frame{Kind: frame.Joined, Rank: b.rank}) }
func (b backend) Finalize() { b.report(frame.Frame{Kind: frame.Finalized, Rank: b.rank}) }

func (b backend) Abort(status int) {
	b.report(frame.Frame{Kind: frame.Abort, Rank: b.rank, Num: status})
}

func (b backend) Barrier(answer func(bool)) {
	b.barrier(frame.Frame{Kind: frame.Arrive, Rank: b.rank}, func(passed bool, _ []byte) { answer(passed) })
}
