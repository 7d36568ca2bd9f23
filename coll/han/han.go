// Package han is the coll component for communicators that span nodes. It works within each node, and
// between the nodes' leaders, so that data crosses the network once for a node and not for each rank.
//
// Both levels are communicators of their own, on which the other components choose the algorithms. An algorithm
// runs to its end even if a level fails: the Comm records that error, so only code that reads what has come checks it.
package han

import (
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var (
	bcastSegment = mca.Size("coll_han_bcast_segsize", 1<<20,
		"bytes of a bcast that go round a node while the next cross the network").Range(1, 1<<30).Level(6).Agreed()
	reduceSegment = mca.Size("coll_han_reduce_segsize", 1<<20,
		"bytes of a reduce that cross the network while a node combines the next").Range(1, 1<<30).Level(6).Agreed()
	relayLimit = mca.Size("coll_han_relay_limit", 4<<10,
		"largest block of a gather, a scatter or an alltoallv that crosses the network in its node's bundle").Range(0, 1<<20).Level(6).Agreed()
)

func init() {
	coll.Register(coll.Component{Name: "han", Priority: 35, Open: open,
		Help: "collectives within nodes and then between them"})
}

type module struct {
	env                                     job.Env
	bcastSegment, reduceSegment, relayLimit int
}

func open(env job.Env, params *mca.Params) (coll.Module, error) {
	return &module{env, bcastSegment.In(params), reduceSegment.In(params), relayLimit.In(params)}, nil
}

// NewContext serves a communicator that has both levels: several nodes, and several ranks on one of them. Nodes of
// one rank that share cores, as containers may, gain only in Alltoallv, for which they count as one node.
func (p *module) NewContext(c *coll.Comm) coll.Context {
	here := p.env.Node(p.env.Rank())
	if !slices.ContainsFunc(c.WorldRanks(), func(rank int) bool { return p.env.Node(rank) != here }) {
		return nil
	}
	where := place(c.WorldRanks(), p.env.Node)
	if len(where.leaders) < c.Size() {
		r := p.newRelay(c, where)
		return &communicator{module: p, relay: r, intraNode: c.Subset(r.ranksOn(r.node)), interNode: c.Subset(r.leaders)}
	}
	if c.Size() >= minCrowd && c.SharesCores() {
		return p.newRelay(c, place(c.WorldRanks(), func(int) int { return 0 }))
	}
	return nil
}

// From this many ranks on, a single hub at least halves the messages of an Alltoallv.
const minCrowd = 4

type communicator struct {
	*module
	*relay
	intraNode *coll.Comm // It has this node's ranks, the leader first.
	interNode *coll.Comm // It has the leaders, and is nil on other ranks.

	bundles []datatype.Buffer // A leader lists parts of an allgather here. It is empty between calls.
}

// leader is the rank in intraNode that communicates with the other nodes.
const leader = 0
