package coll_test

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

type relayModule struct{}

func (relayModule) NewContext(c *coll.Comm) coll.Context { return relay{c} }

// A relay passes small broadcasts from each rank to the next, and leaves all else to other components.
type relay struct{ c *coll.Comm }

func (relay) Free() {}

func (r relay) Bcast(buf datatype.Buffer, root int) error {
	if buf.Size() > 1024 {
		return coll.ErrSkip
	}
	c := r.c
	c.Announce("chain")
	if c.Rank() != root {
		c.Recv(buf, (c.Rank()+c.Size()-1)%c.Size())
	}
	if next := (c.Rank() + 1) % c.Size(); next != root {
		c.Send(buf, next)
	}
	return nil
}

// A component registers itself in an init function. This one is used with --mca coll relay.
func ExampleRegister() {
	coll.Register(coll.Component{Name: "relay", Priority: 90, OnlyByName: true, Help: "broadcasts round a ring",
		Open: func(job.Env, *mca.Params) (coll.Module, error) { return relayModule{}, nil }})
}
