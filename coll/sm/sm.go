package sm

import (
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var (
	setupAfter = mca.Int("coll_sm_setup_after", 8,
		"collectives that a communicator runs over messages before it gets shared memory").Range(0, 1<<30).Level(5).Agreed()
	maxCommunicators = mca.Int("coll_sm_max_communicators", 128,
		"communicators of a rank that have shared memory at one time; any more keep to messages").Range(0, 1<<14).Level(6)
	fragmentSize = mca.Size("coll_sm_fragment_size", 0,
		"most bytes that a rank posts at a time; 0 is 256k, or less on a communicator of over 16 ranks").Range(0, 16<<20).Level(6).Agreed()
	groupSize = mca.Int("coll_sm_group_size", 0,
		"ranks that report to one leader in a barrier or a short reduction, a power of two; 0 is 16, or no groups where ranks share cores").
		Range(0, 1<<20).Check(checkGroupSize).Level(6).Agreed()
	pairLimit = mca.Size("coll_sm_pair_limit", 32<<10,
		"largest block that goes through shared memory when just one rank reads it, as in an alltoall or a bcast of 2 ranks; 4 times this on 2 ranks, or on ranks that share cores").
		Level(6).Agreed()
)

func checkGroupSize(ranks int) error {
	if ranks == 1 || bits.OnesCount(uint(ranks)) > 1 {
		return errors.New("must be 0, or a power of two from 2")
	}
	return nil
}

func init() {
	coll.Register(coll.Component{Name: "sm", Priority: 40, Open: open,
		Help: "all but the neighbour collectives, through memory that a node's ranks share"})
}

type module struct {
	env        job.Env
	params     *mca.Params
	waitSource waitSource
	segments   atomic.Int64 // This counts the segments that are mapped.
	stopped    atomic.Bool  // It tells a collective, without the lock, that the engine has stopped.
}

func open(env job.Env, params *mca.Params) (coll.Module, error) {
	return &module{env: env, params: params}, nil
}

func (p *module) Start() error {
	engine := p.env.Engine()
	engine.Lock()
	defer engine.Unlock()
	engine.OnStop(func() { p.stopped.Store(true) })
	return nil
}

func (p *module) whyStopped() error {
	engine := p.env.Engine()
	engine.Lock()
	defer engine.Unlock()
	return engine.Err()
}

func (p *module) NewContext(c *coll.Comm) coll.Context {
	node := p.env.Node(p.env.Rank())
	if slices.ContainsFunc(c.WorldRanks(), func(rank int) bool { return p.env.Node(rank) != node }) {
		return nil
	}
	return &communicator{module: p, c: c, plan: newPlan(c.Size(), p.env.Engine().Oversubscription(), p.params), untilSetup: setupAfter.In(p.params)}
}
