package stress

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/starling-mpi/starling/mpi"
)

// Each activity is a round's work for one goroutine of every rank.
var activities = []func(*lane){
	messagesOnOwnComm, messagesOnNewComm, messagesOnWorld, messagesOnWorld, collectives, collectives, windows,
}

// A lane is one goroutine's place in the job.
type lane struct {
	number      int
	world, comm *mpi.Comm // No other lane uses comm.
	layouts     []*layout
	shared      *rand.Rand // It draws the same on all ranks.
	own         *rand.Rand
	fail        func(error) // It does not return.
}

func (l *lane) check(err error) {
	if err != nil {
		l.fail(fmt.Errorf("lane %d: %w", l.number, err))
	}
}

// fork returns a lane for work of this rank alone, whose draws leave those of l as they are.
func (l *lane) fork() *lane {
	forked := *l
	forked.shared, forked.own = nil, rand.New(rand.NewPCG(l.own.Uint64(), 0))
	return &forked
}

func newLanes(world *mpi.Comm, seed uint64, fail func(error)) []*lane {
	layouts := newLayouts(rand.New(rand.NewPCG(seed, 0)))
	lanes := make([]*lane, len(activities))
	for i := range lanes {
		comm, err := world.Dup()
		lanes[i] = &lane{
			number: i, world: world, comm: comm, layouts: layouts, fail: fail,
			shared: rand.New(rand.NewPCG(seed, uint64(i))),
			own:    rand.New(rand.NewPCG(seed, uint64(i+(world.Rank()+1)*len(lanes)))),
		}
		lanes[i].check(err)
	}
	return lanes
}

func runRound(lanes []*lane) {
	var running sync.WaitGroup
	for i, l := range lanes {
		running.Go(func() { activities[i](l) })
	}
	running.Wait()
}
