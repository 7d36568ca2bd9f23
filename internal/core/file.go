package core

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// This file holds what package file needs of a communicator. That package is apart, so that a program
// without files links none of it.

// Programs of one job must number the kinds alike, whatever they link.
var kindOpenFile = coll.NewKind("OpenFile")

// ForFile derives a communicator of the same ranks, for the call of that name. The error is a cause.
func (c *Comm) ForFile(name string) (derived *Comm, err error) {
	c = c.orNull()
	err = c.do(kindOpenFile, name, func(parent *coll.Comm) (err error) {
		derived, err = c.session.split(name, parent, c.local, Derivation{})
		return err
	})
	return derived, err
}

// Do runs f as a collective of c. Reports and traces show it as the user's call of that name. The error is a cause.
func (c *Comm) Do(name string, f func(*coll.Comm) error) error {
	return c.orNull().do(coll.Custom, name, f)
}

// Abandon revokes c, as this rank will not end the call of that name.
func (c *Comm) Abandon(name string, cause error) {
	c.engine.Lock()
	defer c.engine.Unlock()
	if c.usable() == nil {
		c.state.Revoke(revoke.Now, name, cause)
	}
}

// Release is Free that cannot fail, so a file can be closed even after Finalize.
func (c *Comm) Release() {
	c.engine.Lock()
	live := !c.freed && c.engine.Err() == nil
	c.freed, c.shortcut = true, nil
	c.engine.Unlock()
	if live {
		c.release()
	}
}

// Trace shows a call that involves no other rank in mpi_trace's timeline, until end is called.
func (c *Comm) Trace(name string) (end func()) {
	if c.session.recorder == nil {
		return func() {}
	}
	return c.session.recorder.Begin(name)
}

// Job returns this rank's view of its job, and its parameters.
func (c *Comm) Job() (job.Env, *mca.Params) { return c.session.env, c.session.params }
