package core

import (
	"errors"
	"os"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

// This file holds the steps of Finalize, in their order.

// leave returns when no rank needs this one any more.
func (s *Session) leave(state hang.PanicState) error {
	if err := s.windows.quiesce(); err != nil {
		return err
	}
	s.watchdog.beginFinalize(state)
	if len(s.drains()) > 0 || s.audit != nil || s.recorder != nil || !s.env.MayLeaveFirst() {
		if err := s.barrierAndDrain(); err != nil {
			return err
		}
	}
	return s.env.Leave()
}

// barrierAndDrain waits for all ranks, and then does what can only be done when none is at work.
func (s *Session) barrierAndDrain() error {
	if err := s.finalizeComm.queue.Run(&coll.Call{Kind: coll.Barrier, Name: "Finalize"}); err != nil {
		return err
	}
	s.watchdog.retire()
	s.notifier.Stop()
	if err := s.findLeftUndone(); err != nil {
		return err
	}
	if err := s.writeTrace(); err != nil {
		return err
	}
	err := s.windows.release()
	for _, start := range s.drains() {
		if err == nil {
			err = s.drain(start)
		}
	}
	return err
}

// drains returns what starts the last exchange of each component that has one, from the top down.
func (s *Session) drains() (starts []func(*job.Request)) {
	if drainer, ok := s.windows.Module.(osc.Drainer); ok {
		starts = append(starts, drainer.Drain)
	}
	if drainer, ok := s.pml.(pml.Drainer); ok {
		starts = append(starts, drainer.Drain)
	}
	return starts
}

func (s *Session) writeTrace() error {
	if s.recorder == nil {
		return nil
	}
	return s.finalizeComm.queue.RunFunc(coll.Custom, "Finalize", func(world *coll.Comm) error {
		s.leftUndone = errors.Join(s.leftUndone, s.recorder.Write(world, os.Stderr))
		return world.Err()
	})
}

func (s *Session) drain(start func(*job.Request)) error {
	s.engine.Lock()
	defer s.engine.Unlock()
	if err := s.engine.Err(); err != nil {
		return err
	}
	r := s.engine.NewRequest()
	r.Call = job.Call{Name: "Finalize"}
	start(r)
	_, err := s.engine.Wait(r)
	return err
}

// close frees as much as join has made.
func (s *Session) close(finalized bool) error {
	var errs []error
	if s.recorder != nil {
		defer s.recorder.Close()
	}
	if s.env != nil {
		s.env.Stop()
		if s.watchdog != nil {
			<-s.watchdog.exited
		}
		if s.collectives != nil {
			s.collectives.Close()
		}
		if s.pml != nil {
			errs = append(errs, s.pml.Close())
		}
		if s.windows != nil {
			errs = append(errs, s.windows.release())
		}
		errs = append(errs, s.env.Close())
	}
	if s.conn != nil {
		errs = append(errs, s.conn.Close(finalized))
	}
	return errors.Join(errs...)
}
