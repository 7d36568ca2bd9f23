package colltest

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

// CheckProgram runs a random program of blocking and non-blocking calls, and compares each result with the model's.
// The seed decides the calls. Each rank finishes those in flight at other times, in another order and by other means.
func (p Plan) CheckProgram(t *testing.T, world *mpi.Comm, seed uint64) {
	p.checkProgram(t, world, seed)
}

func (p Plan) checkProgram(t tester, world *mpi.Comm, seed uint64) {
	// A phase is long enough for the sequence in the tags to wrap while its first call is in flight.
	const phases, callsPerPhase = 3, 300
	shared := rand.New(rand.NewPCG(seed, 0))
	flight := inFlight{t: t, random: rand.New(rand.NewPCG(seed, 1+uint64(world.Rank())))}
	covered, sizes := p.collectives(t), p.sizes()
	comm := collective{onGraph: true}.communicator(t, world)
	comm.world = comm.graph.Comm // The neighbour collectives then share their queue with the others.
	for phase := range phases {
		percentBlocking, limit := []int{0, 5, 40}[phase], []int{0, 2, 40, callsPerPhase}[flight.random.IntN(4)]
		for i := range callsPerPhase {
			c, s := covered[shared.IntN(len(covered))], newScenario(phase*callsPerPhase+i, world.Size(), sizes[shared.IntN(len(sizes))])
			s.root, s.nonBlocking = shared.IntN(s.ranks), shared.IntN(100) >= percentBlocking
			flight.start(c, newTrial(s, comm))
			flight.finishDownTo(limit + flight.random.IntN(2))
		}
	}
	flight.start(covered[0], newTrial(newScenario(1, world.Size(), sizes[0]), comm))
	require.NoError(t, comm.free())
	flight.finishDownTo(0)
}

// inFlight holds the non-blocking calls that a rank has yet to finish.
type inFlight struct {
	t        tester
	random   *rand.Rand
	requests []mpi.Request
	checks   []func(error) // Each is given the error of its request.
}

func (f *inFlight) start(c collective, trial *trial) {
	check := func(err error) {
		require.NoError(f.t, err, "%s with %v", c.name, trial.scenario)
		require.NoError(f.t, trial.verify(), "%s with %v", c.name, trial.scenario)
		for _, r := range trial.regions {
			clear(r.memory) // The race detector then sees any later use.
		}
	}
	if !trial.nonBlocking {
		check(c.run(trial))
		return
	}
	if trial.started = new(mpi.Request); c.name == "barrier" { // Its model would wait for it.
		*trial.started = trial.world.Ibarrier()
	} else {
		require.NoError(f.t, c.run(trial))
	}
	f.requests, f.checks = append(f.requests, *trial.started), append(f.checks, check)
}

func (f *inFlight) finishDownTo(limit int) {
	for len(f.requests) > limit {
		i, err := f.finishOne()
		f.checks[i](err)
		f.requests, f.checks = slices.Delete(f.requests, i, i+1), slices.Delete(f.checks, i, i+1)
	}
}

func (f *inFlight) finishOne() (index int, err error) {
	index = f.random.IntN(len(f.requests))
	switch r := f.requests[index]; f.random.IntN(4) {
	case 0:
		index, _, err = mpi.WaitAny(f.requests...)
		return index, err
	case 1:
		<-r.Done()
	case 2:
		for !r.Test() {
			runtime.Gosched()
		}
	}
	_, err = f.requests[index].Wait()
	return index, err
}
