package core

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/debug/check"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/debug/trace"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// This file holds the steps of Init, in their order.

// joinAsLibrary marks the goroutines that components start, so that none is taken for the program's.
func (s *Session) joinAsLibrary(opts []Option) (err error) {
	hang.AsLibrary(func() { err = s.join(opts) })
	return err
}

func (s *Session) join(opts []Option) (err error) {
	config := configure(opts)
	member, sources := config.member, config.sources
	sources.Log = rankLog{s}
	// Even with bad parameters, connect: the launcher then shows the error once, not once a rank.
	params, paramsErr := mca.Load(sources)
	if member.Conn == nil {
		member.Conn, err = bootstrap.Connect(sources.Environ, params)
	}
	if err == nil {
		s.conn = member.Conn
	}
	if err := errors.Join(paramsErr, err); err != nil {
		return err
	}

	s.params = params
	for _, warning := range params.Warnings() {
		s.conn.Notice(warning)
	}
	if s.conn.Rank() == 0 {
		fmt.Fprint(os.Stderr, params.Report())
	}
	if s.env, err = jobenv.Join(member, s.params); err != nil {
		return err
	}
	s.engine = s.env.Driver()
	s.engine.Lock()
	s.probed = s.engine.NewRequest()
	s.engine.Unlock()
	if s.recorder, err = trace.Open(s.env, s.params); err != nil {
		return err
	}
	if check.Enabled.In(s.params) {
		s.audit = &audit{messages: check.NewMessages(s.env.Size())}
	}
	if err := s.openComponents(); err != nil {
		return err
	}
	return s.startComponents()
}

// A rankLog writes the lines that components log to standard error, each after the rank.
type rankLog struct{ session *Session }

func (l rankLog) Write(line []byte) (int, error) {
	var prefix string
	if conn := l.session.conn; conn != nil {
		prefix = fmt.Sprintf("[rank %d] ", conn.Rank())
	}
	_, err := os.Stderr.WriteString(prefix + string(line))
	return len(line), err
}

// openComponents returns when all ranks have opened theirs, and agree on what they must.
func (s *Session) openComponents() error {
	layer, err := mca.OpenBest(pml.Framework, s.params, func(c pml.Component) (pml.Module, error) { return c.Open(s.env, s.params) })
	if err != nil {
		return err
	}
	s.pml, s.notifier = layer.Module, revoke.NewNotifier(s.engine, s.params)
	if s.collectives, err = coll.Open(s.env, s.params); err != nil {
		return err
	}
	if s.windows, err = openWindows(s.env, s.params, layer.Name); err != nil {
		return err
	}
	chosen := []mca.Setting{{Name: "pml", Value: layer.Name}, {Name: "osc in use", Value: s.windows.Name}}
	return s.env.Exchange(append(chosen, s.params.Agreed()...))
}

func (s *Session) startComponents() (err error) {
	if err := s.pml.Start(); err != nil {
		return err
	}
	if err := s.collectives.Start(); err != nil {
		return err
	}
	processes := make([]int, s.env.Size())
	for rank := range processes {
		processes[rank] = rank
	}
	world := newGroup(processes)
	if s.world, err = s.newWorld(world); err != nil {
		return err
	}
	if s.finalizeComm, err = s.newWorld(world); err != nil {
		return err
	}
	s.engine.Lock()
	s.notifier.Listen(s.finalizeComm.state)
	s.engine.Unlock()
	if err := s.windows.Module.Start(s.pml); err != nil {
		return err
	}
	// Init then fails on all ranks or on none, even if the quickest aborts as its first act.
	if err := s.env.Fence(); err != nil {
		return err
	}
	s.env.Start()
	s.watchdog = startWatchdog(s)
	s.conn.Describe(s.describe)
	return nil
}

// newWorld makes a communicator without an exchange of ids, which are the same on all ranks so far.
func (s *Session) newWorld(world Group) (*Comm, error) {
	state, err := s.newContext()
	if err != nil {
		return nil, err
	}
	return s.newComm("Init", state, world, s.env.Rank(), slices.Repeat([]uint32{state.Context.ID()}, world.size())), nil
}
