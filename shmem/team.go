package shmem

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/mpi"
)

// A Team is an ordered set of PEs that run collectives together.
type Team struct {
	comm   *mpi.Comm
	domain *domain
}

// members returns nil for a nil or zero Team.
func (t *Team) members() *mpi.Comm {
	if t == nil {
		return nil
	}
	return t.comm
}

// Me returns this PE's number in the team, from 0.
func (t *Team) Me() int { return t.members().Rank() }

// Size returns the number of PEs in the team.
func (t *Team) Size() int { return t.members().Size() }

// Barrier is Quiet, and then Sync. When it returns, the operations of all the team's PEs are complete.
func (t *Team) Barrier() error {
	return t.run("Barrier", func() error {
		if err := t.domain.window.FlushAll(); err != nil {
			return err
		}
		return t.comm.Barrier()
	})
}

// Sync returns once all the team's PEs have called it. It completes no operation.
func (t *Team) Sync() error { return t.run("Sync", func() error { return t.comm.Barrier() }) }

// run gives the error of f its final form. It calls f only if t is a real Team.
func (t *Team) run(call string, f func() error) error {
	if t.members() == nil {
		return noJobError(call, nilTeam)
	}
	return t.domain.fail(call, f())
}

// SplitStrided returns the team whose PE i is start+i*stride of t, for i below size. All PEs of t call
// it with the same arguments, and those outside the new team get nil. The stride may be negative.
func (t *Team) SplitStrided(start, stride, size int) (team *Team, err error) {
	err = t.run("SplitStrided", func() error {
		terms := fmt.Sprintf("splits off %d PEs from %d with stride %d", size, start, stride)
		if err := agree(t.comm, "SplitStrided", agreement.Vote{Terms: terms, Failure: t.checkSplit(start, stride, size)}); err != nil {
			return err
		}
		color, place := mpi.Undefined, 0
		for i := range size {
			if start+i*stride == t.Me() {
				color, place = 0, i
			}
		}
		comm, err := t.comm.Split(color, place)
		if comm != nil {
			team, err = t.domain.addTeam(comm)
		}
		return err
	})
	return team, err
}

func (t *Team) checkSplit(start, stride, size int) error {
	switch {
	case size < 1:
		return fmt.Errorf("%w: a team cannot have %d PEs", mpi.ErrArg, size)
	case size > 1 && stride == 0:
		return fmt.Errorf("%w: a stride of 0 names PE %d more than once", mpi.ErrArg, start)
	case !strideFits(start, stride, size, t.Size()):
		return fmt.Errorf("%w: %d PEs from %d with stride %d are not all among the team's, 0 to %d", mpi.ErrRank, size, start, stride, t.Size()-1)
	}
	return nil
}

// strideFits reports whether start+i*stride is in [0, limit) for each i below a positive count.
func strideFits(start, stride, count, limit int) bool {
	if start < 0 || start >= limit {
		return false
	}
	return count == 1 || -(start/(count-1)) <= stride && stride <= (limit-1-start)/(count-1)
}

func (d *domain) addTeam(comm *mpi.Comm) (*Team, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.teams == nil {
		_ = comm.Free() // Close has overtaken the split.
		return nil, errClosed
	}
	d.teams[comm] = struct{}{}
	return &Team{comm, d}, nil
}

// Translate returns the number in to of one of t's PEs, or mpi.Undefined if it is not a member of both.
func (t *Team) Translate(pe int, to *Team) int {
	if pe < 0 {
		return mpi.Undefined
	}
	return t.members().Translate(pe, to.members())
}

// Free ends this PE's use of a team from SplitStrided, without waiting for the others.
func (t *Team) Free() error {
	if t.members() == nil {
		return nil
	}
	d := t.domain
	if t.comm == d.comm {
		return d.fail("Free", fmt.Errorf("%w: the world team lasts until Close", mpi.ErrArg))
	}
	d.mu.Lock()
	delete(d.teams, t.comm)
	d.mu.Unlock()
	return d.fail("Free", t.comm.Free())
}
