// Workers finds the number below a limit whose Collatz chain is longest: halve it if it is even,
// else triple it and add one, until it is 1.
//
//	go run ./cmd/mpirun -np 4 ./examples/workers -limit 1000000
//
// Every rank runs several workers, as goroutines, and rank 0 runs the manager beside them. A worker
// gets its next task when it reports on the last, so the fast ones do more. They all share one
// communicator, since every call is safe from any goroutine.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

const (
	manager  = 0 // It is the manager's rank.
	taskSize = 5000
)

const (
	reportTag = iota
	taskTag
)

// A struct of numbers is sent as it is.
type (
	task   struct{ from, to int } // An empty one means "stop".
	report struct{ tried, best, steps int }
)

var (
	limit      = flag.Int("limit", 1_000_000, "try the numbers below this one")
	goroutines = flag.Int("goroutines", 2, "workers on each rank")
)

func main() {
	flag.Parse()
	mpi.Main(run)
}

func run(_ context.Context, world *mpi.Comm) error {
	if *limit < 2 || *limit > 5e9 { // Much higher, a chain overflows.
		return fmt.Errorf("-limit is %d: give 2 to 5000000000", *limit)
	}
	if *goroutines < 1 || *goroutines > 10_000 {
		return fmt.Errorf("-goroutines is %d: give 1 to 10000", *goroutines)
	}
	running := *goroutines
	done := make(chan error, running+1)
	for range running {
		go func() { done <- work(world) }()
	}
	if world.Rank() == manager {
		running++
		go func() { done <- manage(world, *goroutines*world.Size(), *limit) }()
	}
	for range running {
		if err := <-done; err != nil {
			return err // This ends the job, and with it the goroutines that still wait.
		}
	}
	return nil
}

// manage answers each report with a task, until it has told all the workers to stop.
func manage(world *mpi.Comm, workers, limit int) error {
	total := report{best: 1}
	for next := 1; workers > 0; {
		var r report
		status, err := world.Recv(mpi.Ptr(&r), mpi.AnySource, reportTag)
		if err != nil {
			return err
		}
		total.add(r)

		t := task{next, min(next+taskSize, limit)}
		if err := world.Send(mpi.Ptr(&t), status.Source, taskTag); err != nil {
			return err
		}
		if next = t.to; t.from == t.to {
			workers--
		}
	}
	if total.tried != limit-1 || total.steps != steps(total.best) {
		return fmt.Errorf("the reports on %d numbers add up to %+v", limit-1, total)
	}
	fmt.Printf("below %d, the longest chain is that of %d, with %d steps\n", limit, total.best, total.steps)
	return nil
}

// work does tasks until there are none. A task may go to any worker of the rank that asked for it.
func work(world *mpi.Comm) error {
	var r report // The first is empty, and only asks for work.
	for {
		var t task
		if _, err := world.Sendrecv(mpi.Ptr(&t), manager, taskTag, mpi.Ptr(&r), manager, reportTag); err != nil {
			return err
		}
		if t.from == t.to {
			return nil
		}
		r = report{best: 1}
		for n := t.from; n < t.to; n++ {
			r.add(report{tried: 1, best: n, steps: steps(n)})
		}
	}
}

// add keeps the longer chain. A tie goes to the lower number, so the order of reports does not matter.
func (r *report) add(other report) {
	r.tried += other.tried
	if other.tried > 0 && (other.steps > r.steps || other.steps == r.steps && other.best < r.best) {
		r.best, r.steps = other.best, other.steps
	}
}

func steps(n int) (count int) {
	for ; n > 1; count++ {
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return count
}
