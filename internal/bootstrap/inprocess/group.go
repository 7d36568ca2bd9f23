// Package inprocess runs jobs whose ranks are goroutines of this process: the groups of tests, and the one rank
// of a program that has no launcher.
package inprocess

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// A Group is a job whose ranks are goroutines of this process.
type Group struct {
	members []*member
	notices io.Writer
	shown   bootstrap.Seen

	mu      sync.Mutex
	values  map[slot]entry
	fences  int           // All ranks have passed this many.
	waiting int           // This many ranks are in the next fence.
	passed  chan struct{} // It is closed when they pass it.
	culprit int
	cause   error // It is nil until the job fails.
}

type slot struct {
	rank int
	key  string
}

type entry struct {
	value  []byte
	fences int // This many had been passed when it was put.
}

// Conns returns the ranks of a new Group that shows its notices on stderr.
func Conns(size int) []bootstrap.Conn { return NewGroup(size, os.Stderr).Conns() }

// NewGroup returns a job of size ranks. Their Abort ends only the goroutine that calls it.
func NewGroup(size int, notices io.Writer) *Group {
	g := &Group{notices: notices, values: map[slot]entry{}, passed: make(chan struct{}), culprit: bootstrap.NoRank}
	for rank := range size {
		here := bootstrap.Locate(bootstrap.Placement{Rank: rank, Size: size})
		g.members = append(g.members, &member{Hooks: bootstrap.NewHooks(), Locality: here, group: g})
	}
	return g
}

// Conns returns each rank's link.
func (g *Group) Conns() []bootstrap.Conn {
	conns := make([]bootstrap.Conn, len(g.members))
	for i, m := range g.members {
		conns[i] = m
	}
	return conns
}

// Fail fails the job for every rank, unless it has failed already. rank may be NoRank.
func (g *Group) Fail(rank int, cause error) {
	g.mu.Lock()
	first := g.cause == nil
	if first {
		g.culprit, g.cause = rank, cause
	}
	g.mu.Unlock()
	if first {
		for _, m := range g.members {
			m.Fail(rank, cause)
		}
	}
}

// Failure returns the job's first failure. The cause is nil if there was none.
func (g *Group) Failure() (rank int, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.culprit, g.cause
}

// States returns what each rank says of itself through Describe.
func (g *Group) States() []string {
	states := make([]string, len(g.members))
	for i, m := range g.members {
		states[i] = m.State()
	}
	return states
}

type member struct {
	*bootstrap.Hooks
	bootstrap.Locality
	group  *Group
	keys   bootstrap.Keys
	closed atomic.Bool
}

func (m *member) Put(key string, value []byte) error {
	if err := m.keys.Add(key); err != nil {
		return err
	}
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	g.values[slot{m.Rank(), key}] = entry{bytes.Clone(value), g.fences}
	return nil
}

func (m *member) Get(rank int, key string) ([]byte, error) {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	e, ok := g.values[slot{rank, key}]
	if !ok || e.fences == g.fences {
		return nil, bootstrap.NoKey(rank, key)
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
	case <-m.Failed.Done():
		err = context.Cause(m.Failed)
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
	if g.waiting++; g.waiting == len(g.members) && g.cause == nil {
		close(g.passed)
		g.fences, g.waiting, g.passed = g.fences+1, 0, make(chan struct{})
	}
	return passed
}

func (m *member) Modex(ctx context.Context, topic string, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	return bootstrap.ModexByKeys(ctx, m, func(int) int { return 0 }, topic, mine, combine)
}

func (m *member) Leave(ctx context.Context) error { return m.Fence(ctx) }
func (m *member) MayLeaveFirst() bool             { return false }

// Lost does nothing: the rank that fails a Group does so before any other can notice.
func (m *member) Lost(int, error) {}

func (m *member) Notice(text string) {
	if g := m.group; g.shown.First(text) {
		g.mu.Lock()
		defer g.mu.Unlock()
		bootstrap.Show(g.notices, text)
	}
}

func (m *member) Abort(status int, why string) {
	m.group.Fail(m.Rank(), &bootstrap.AbortError{Rank: m.Rank(), Status: frame.AbortStatus(status), Why: why})
	runtime.Goexit()
}

func (m *member) Close(finalized bool) error {
	m.Watch(func(int, error) {})
	if again := m.closed.Swap(true); !finalized && !again {
		m.group.Fail(m.Rank(), fmt.Errorf("rank %d left the job without finalizing", m.Rank()))
	}
	return nil
}
