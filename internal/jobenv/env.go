// Package jobenv is the job.Env of a rank: it joins the job, learns where the other ranks are,
// carries the components' addresses, and links the ranks of a node.
//
// Its owner calls Join, opens the components, calls Exchange, starts the components and then the
// engine. To end, it calls Leave if all went well, Stop, closes the components, and calls Close.
package jobenv

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A Member is what a rank needs to join its job.
type Member struct {
	Conn     bootstrap.Conn
	siblings []atomic.Pointer[Env] // If the ranks are goroutines, it holds each rank's Env.
}

// InProcess returns the members of a job whose ranks are goroutines of this process.
func InProcess(conns []bootstrap.Conn) []Member {
	siblings := make([]atomic.Pointer[Env], len(conns))
	members := make([]Member, len(conns))
	for rank, conn := range conns {
		members[rank] = Member{conn, siblings}
	}
	return members
}

// Env implements job.Env.
type Env struct {
	engine    *job.Driver
	member    Member
	rank      int
	jobMap    jobMap
	processes processTable
	addresses addressBook
	mailbox   mailbox
	node      *nodeLinks // It is nil unless other processes are on this node.
	started   atomic.Bool
	leaving   atomic.Bool

	disconnect func(job.Loss) // It is nil if a death ends the job.

	sharedMu sync.Mutex
	shared   []sharedValue
}

type sharedValue struct {
	key   any
	value io.Closer
}

// Join meets the other ranks. The member's Conn stays the caller's to close.
func Join(member Member, params *mca.Params) (*Env, error) {
	e := &Env{member: member, rank: member.Conn.Rank()}
	if err := e.exchangeLocality(params); err != nil {
		return nil, err
	}
	e.enterWorld()
	e.engine = job.NewDriver(e.oversubscription())
	member.Conn.Watch(e.jobFailed)

	if member.siblings != nil {
		member.siblings[e.rank].Store(e)
	} else if e.jobMap.ranksOn(e.Node(e.rank)) > 1 {
		node, err := listenOnNode(e)
		if err != nil {
			return nil, fmt.Errorf("cannot listen for the other ranks of this node: %w", err)
		}
		e.node = node
	}
	return e, nil
}

func (e *Env) oversubscription() job.Oversubscription {
	if len(e.member.siblings) > 1 {
		return job.AmongGoroutines
	}
	return e.jobMap.Nodes[e.Node(e.rank)].Oversubscription
}

// Start starts the engine, once all components have started.
func (e *Env) Start() {
	e.started.Store(true)
	e.engine.Start()
}

// Rank implements job.Env.
func (e *Env) Rank() int { return e.rank }

// Size implements job.Env.
func (e *Env) Size() int { return len(e.jobMap.NodeOf) }

// Secret implements job.Env.
func (e *Env) Secret() [32]byte { return e.jobMap.Secret }

// Engine implements job.Env.
func (e *Env) Engine() *job.Engine { return &e.engine.Engine }

// Driver returns the engine as its owner sees it.
func (e *Env) Driver() *job.Driver { return e.engine }

// Notice implements job.Env.
func (e *Env) Notice(text string) { e.member.Conn.Notice(text) }

// Sibling implements job.Env.
func (e *Env) Sibling(rank int) job.Env {
	if sibling := e.sibling(rank); sibling != nil {
		return sibling
	}
	return nil
}

func (e *Env) sibling(rank int) *Env {
	switch {
	case rank == e.rank:
		return e
	case e.member.siblings == nil || e.Node(rank) != e.Node(e.rank):
		return nil
	}
	return e.member.siblings[rank].Load()
}

// Shared implements job.Env.
func (e *Env) Shared(key any, open func() (io.Closer, error)) (io.Closer, error) {
	e.sharedMu.Lock()
	defer e.sharedMu.Unlock()
	for _, s := range e.shared {
		if s.key == key {
			return s.value, nil
		}
	}
	value, err := open()
	if err == nil {
		e.shared = append(e.shared, sharedValue{key, value})
	}
	return value, err
}

// Leave waits, while the engine runs on, until all ranks have called it. Peers may hang up from
// then on.
func (e *Env) Leave() error {
	e.leaving.Store(true)
	return e.await(e.member.Conn.Leave)
}

// MayLeaveFirst reports whether Leave may be called while other ranks are still at work. Otherwise it
// holds up the look-up of a peer's address, and hides the loss of a peer.
func (e *Env) MayLeaveFirst() bool { return e.member.Conn.MayLeaveFirst() }

// Stop stops the engine for good, so that the components can be closed.
func (e *Env) Stop() { e.engine.Close() }

// Close frees what is left after Stop. The member's Conn stays open.
func (e *Env) Close() error {
	e.node.close()
	e.mailbox.close()
	e.sharedMu.Lock()
	shared := e.shared
	e.sharedMu.Unlock()
	var errs []error
	for _, s := range slices.Backward(shared) {
		errs = append(errs, s.value.Close())
	}
	return errors.Join(errs...)
}
