package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// A Group is a job whose ranks are goroutines of this process.
type Group struct {
	members []*member
	notices io.Writer
	shown   seenSet

	mu      sync.Mutex
	values  map[slot]entry
	fences  int           // All ranks have passed this many.
	waiting int           // This many ranks are in the next fence.
	passed  chan struct{} // It is closed when they pass it.
	failure *failure
}

type slot struct {
	rank int
	key  string
}

type entry struct {
	value  []byte
	fences int // This many had been passed when it was put.
}

// An AbortError is the cause that Watch gets when a rank of a Group aborts.
type AbortError struct {
	Rank, Status int
	Why          string
}

func (e *AbortError) Error() string {
	text := fmt.Sprintf("rank %d aborted the job with status %d", e.Rank, e.Status)
	if e.Why != "" {
		text += ": " + e.Why
	}
	return text
}

// InProcess returns the ranks of a new Group that shows its notices on stderr.
func InProcess(size int) []Conn { return NewGroup(size, os.Stderr).Conns() }

// NewGroup returns a job of size ranks. Their Abort ends only the goroutine that calls it.
func NewGroup(size int, notices io.Writer) *Group {
	g := &Group{notices: notices, values: map[slot]entry{}, passed: make(chan struct{})}
	here := locate(nil)
	here.node = here.network
	for rank := range size {
		g.members = append(g.members, &member{hooks: newHooks(), locality: here, group: g, rank: rank})
	}
	return g
}

// Conns returns each rank's link.
func (g *Group) Conns() []Conn {
	conns := make([]Conn, len(g.members))
	for i, m := range g.members {
		conns[i] = m
	}
	return conns
}

// Fail fails the job for every rank, unless it has failed already. rank may be NoRank.
func (g *Group) Fail(rank int, cause error) {
	g.mu.Lock()
	first := g.failure == nil
	if first {
		g.failure = &failure{rank, cause}
	}
	g.mu.Unlock()
	if first {
		for _, m := range g.members {
			m.fail(rank, cause)
		}
	}
}

// Failure returns the job's first failure. The cause is nil if there was none.
func (g *Group) Failure() (rank int, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failure == nil {
		return NoRank, nil
	}
	return g.failure.rank, g.failure.cause
}

// States returns what each rank says of itself through Describe.
func (g *Group) States() []string {
	states := make([]string, len(g.members))
	for i, m := range g.members {
		states[i] = m.describe()
	}
	return states
}

type member struct {
	*hooks
	locality
	group *Group
	rank  int

	closed bool // group.mu guards it.
}

func (m *member) Rank() int { return m.rank }
func (m *member) Size() int { return len(m.group.members) }

func (m *member) Put(key string, value []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, ok := g.values[slot{m.rank, key}]; ok {
		return putTwice(key)
	}
	g.values[slot{m.rank, key}] = entry{bytes.Clone(value), g.fences}
	return nil
}

func (m *member) Get(rank int, key string) ([]byte, error) {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	e, ok := g.values[slot{rank, key}]
	if !ok || e.fences == g.fences {
		return nil, noKey(rank, key)
	}
	return bytes.Clone(e.value), nil
}

func (m *member) Fence(ctx context.Context) error {
	passed := m.group.arrive()
	var err error
	select {
	case <-passed:
	case <-ctx.Done():
		err = ctx.Err()
	case <-m.failed.Done():
		err = context.Cause(m.failed)
	}
	select {
	case <-passed: // The fence counts even if a quicker rank has failed since.
		return nil
	default:
		return err
	}
}

func (g *Group) arrive() (passed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	passed = g.passed
	if g.waiting++; g.waiting == len(g.members) && g.failure == nil {
		close(g.passed)
		g.fences, g.waiting, g.passed = g.fences+1, 0, make(chan struct{})
	}
	return passed
}

// Lost does nothing: the rank that fails a Group does so before any other can notice.
func (m *member) Lost(int, error) {}

func (m *member) Notice(text string) {
	if g := m.group; g.shown.first(text) {
		g.mu.Lock()
		defer g.mu.Unlock()
		show(g.notices, text)
	}
}

func (m *member) Abort(status int, why string) {
	m.group.Fail(m.rank, &AbortError{m.rank, frame.AbortStatus(status), why})
	runtime.Goexit()
}

var errLeft = errors.New("left the job without finalizing")

func (m *member) Close(finalized bool) error {
	m.group.mu.Lock()
	again := m.closed
	m.closed = true
	m.group.mu.Unlock()
	m.Watch(func(int, error) {})
	if !finalized && !again {
		m.group.Fail(m.rank, fmt.Errorf("rank %d %w", m.rank, errLeft))
	}
	return nil
}

// A singleton is a program that was started without a launcher.
type singleton struct{ Conn }

func (s singleton) Abort(status int, why string) {
	status = frame.AbortStatus(status)
	show(os.Stderr, (&AbortError{0, status, why}).Error())
	os.Exit(status)
}

func show(w io.Writer, text string) { fmt.Fprintf(w, "starling: %s\n", text) }
