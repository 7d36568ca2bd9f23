package colltest_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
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
		fmt.Println("relay:", c.Rank(), "to", next)
		c.Send(buf, next)
	}
	return nil
}

func init() {
	coll.Register(coll.Component{Name: "relay", Priority: 90, OnlyByName: true, Help: "broadcasts round a ring",
		Open: func(job.Env, *mca.Params) (coll.Module, error) { return relayModule{}, nil }})
}

// A component that serves one collective, which --mca coll relay,tuned selects.
func Example() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		value := 100 + world.Rank()
		err := world.Bcast(mpi.Ptr(&value), 1)
		if world.Rank() == 0 {
			fmt.Println(value)
		}
		return err
	}, mpi.WithParam("coll", "relay,tuned"))
	// Output:
	// relay: 1 to 2
	// relay: 2 to 0
	// 101
}
