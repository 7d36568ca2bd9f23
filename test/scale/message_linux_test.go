package scale_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// pingPong has rank 0 print the median time of 8 bytes to rank 1, while the others wait in Finalize.
func pingPong(_ context.Context, world *mpi.Comm) error {
	const batches, trips = 21, 2000
	me, message := world.Rank(), mpi.Ptr(new(int64))
	if me > 1 {
		return nil
	}
	var times []time.Duration
	for range batches {
		began := time.Now()
		for range trips {
			arrival := world.Irecv(mpi.Ptr(new(int64)), 1-me, 0)
			var err error
			if me == 0 {
				err = errors.Join(world.Send(message, 1, 0), mpi.WaitAll(arrival))
			} else {
				err = errors.Join(mpi.WaitAll(arrival), world.Send(message, 0, 0))
			}
			if err != nil {
				return err
			}
		}
		times = append(times, time.Since(began)/(2*trips))
	}
	if slices.Sort(times); me == 0 {
		fmt.Println("one way", times[batches/2].Nanoseconds())
	}
	return nil
}

func BenchmarkMessageAmongIdlePeers(b *testing.B) {
	for _, btl := range []string{"self,vader", "self,tcp"} {
		for _, ranks := range []string{"25", "250"} {
			b.Run(btl+"/"+ranks, func(b *testing.B) {
				for b.Loop() {
					r := testjob.Mpirun(b, "-np", ranks, "--oversubscribe", "--mca", "btl", btl, testjob.Program(b, "pingPong")).OK()
					b.ReportMetric(float64(field(r.Stdout, "one way")), "ns/message")
				}
			})
		}
	}
}
