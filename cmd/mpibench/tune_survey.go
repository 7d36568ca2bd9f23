package main

import (
	"slices"

	"github.com/starling-mpi/starling/mpi"
)

// warmUpCalls is well over the calls after which coll/sm sets up its shared memory.
const warmUpCalls = 32

// byDefault is the first candidate of a survey: whichever component takes the call when no rule fits
// it. The others are forced algorithms.
const byDefault = 0

// A survey has the times of a collective's candidates, by size. All ranks get the same one.
type survey struct {
	*collective
	sizes []surveyed
}

type surveyed struct {
	bytes   int
	timings []timing // They are indexed by candidate.
}

type timing struct {
	choice
	micros [batches]float64 // They ascend.
}

func (t timing) median() float64 { return t.micros[batches/2] }

func (t tuner) warmUp(comm *mpi.Comm) error {
	_, _, err := batch(comm, barrier(&bench{Comm: comm}), warmUpCalls)
	return err
}

func (t tuner) survey(c *collective) (s survey, err error) {
	ranks := t.world.Size()
	count, sizes := c.blockCount(ranks), c.blockSizes(ranks, t.largest)
	dst, src := buffer[float64](count*slices.Max(sizes)/8), buffer[float64](count*slices.Max(sizes)/8)
	roundOn := func(comm *mpi.Comm, block int) round {
		dst, src := divide(dst, count, block/8), divide(src, count, block/8)
		return func() (int, error) {
			err := c.call(comm, dst, src)
			if c.loose && err == nil {
				err = t.world.Barrier() // It costs all candidates the same.
			}
			return 1, err
		}
	}
	comms, err := t.candidates(c, func(comm *mpi.Comm) round { return roundOn(comm, sizes[0]) })
	if err != nil {
		return s, err
	}
	s.collective = c
	for _, block := range sizes {
		var rounds []round
		for _, comm := range comms {
			rounds = append(rounds, roundOn(comm, block))
		}
		timings, err := t.inTurns(rounds)
		if err != nil {
			return s, err
		}
		s.sizes = append(s.sizes, surveyed{c.bytes(ranks, block), timings})
	}
	for _, comm := range comms[byDefault+1:] {
		if err := comm.Free(); err != nil {
			return s, err
		}
	}
	return s, nil
}

// candidates returns a communicator for each. It leaves out an algorithm that does not run when it is
// forced, being another's second name or unfit for this number of ranks.
func (t tuner) candidates(c *collective, trial func(*mpi.Comm) round) ([]*mpi.Comm, error) {
	algorithms, err := t.forcer.algorithms(c)
	if err != nil {
		return nil, err
	}
	comms := []*mpi.Comm{byDefault: t.world}
	for _, algorithm := range algorithms {
		comm, err := t.forcer.force(t.world, c, algorithm)
		if err != nil {
			return nil, err
		}
		ran, err := t.forcer.observe(trial(comm))
		if err != nil {
			return nil, err
		}
		if algorithm == ran.algorithm {
			comms = append(comms, comm)
		} else if err := comm.Free(); err != nil {
			return nil, err
		}
	}
	return comms, nil
}

// inTurns times one batch of each round after another, so that a slow spell of the machine falls on all.
func (t tuner) inTurns(rounds []round) (timings []timing, err error) {
	timings = make([]timing, len(rounds))
	repeats := make([]int, len(rounds))
	for i, do := range rounds {
		if timings[i].choice, err = t.forcer.observe(do); err != nil {
			return nil, err
		}
		if repeats[i], err = t.calibrate(do); err != nil {
			return nil, err
		}
	}
	for turn := range batches {
		for i, do := range rounds {
			seconds, operations, err := batch(t.world, do, repeats[i])
			if err != nil {
				return nil, err
			}
			timings[i].micros[turn] = seconds * 1e6 / float64(operations)
		}
	}
	for i := range timings {
		slices.Sort(timings[i].micros[:])
	}
	return timings, nil
}

// calibrate returns how many rounds fill a batch. It takes two long ones to end the search, as one
// may be a hiccup.
func (t tuner) calibrate(do round) (repeats int, err error) {
	for repeats, long := 1, 0; ; {
		seconds, _, err := batch(t.world, do, repeats)
		if seconds < t.batch.Seconds() {
			repeats, long = 2*repeats, 0
		} else {
			long++
		}
		if err != nil || long == 2 {
			return repeats, err
		}
	}
}
