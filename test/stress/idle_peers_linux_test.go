package stress

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// takeCensus prints what a rank holds once it has talked to two peers, a name and a number on each line.
func takeCensus(world *mpi.Comm) error {
	fmt.Println("writes_in_Init", field(proc("io"), "syscw:"))
	if err := exchangeWithNeighbours(world); err != nil {
		return err
	}
	runtime.GC()
	status := proc("status")
	fmt.Printf("heap_bytes %d\ngoroutines %d\ndescriptors %d\nshared_mappings %d\nshared_KiB %d\nprivate_KiB %d\n",
		memory().HeapAlloc, runtime.NumGoroutine(), descriptors(), sharedMappings(), field(status, "RssShmem:"), field(status, "RssAnon:"))
	return nil
}

// census returns the largest of each number among the ranks of a job.
func census(t *testing.T, ranks int, btl string) map[string]int {
	began := time.Now()
	r := runJob(t, "census", ranks, nil, "--mca", "btl", btl).OK()
	require.Equal(t, ranks, strings.Count(r.Stdout, "heap_bytes"))
	most := map[string]int{}
	for _, line := range r.Lines() {
		name, _, _ := strings.Cut(line, " ")
		most[name] = max(most[name], field(line, name))
	}
	t.Logf("%d ranks, %v each: %v", ranks, time.Since(began)/time.Duration(ranks), most)
	return most
}

func TestPeersThatAreNotUsedCostNextToNothing(t *testing.T) {
	testenv.NeedTime(t, "starts dozens of processes")
	few, many := testenv.Pick(8, 25), testenv.Pick(48, 250)
	for _, btl := range []string{"self,vader", "self,tcp"} {
		t.Run(btl, func(t *testing.T) {
			small, large := census(t, few, btl), census(t, many, btl)
			// Chance decides which neighbours were asleep, and which connections are still being made.
			for name, slack := range map[string]int{
				"writes_in_Init":  10,
				"descriptors":     8,
				"goroutines":      20,
				"shared_mappings": 0,
				"shared_KiB":      96,                       // A ring that is polled has a page here.
				"heap_bytes":      128*(many-few) + 192<<10, // These are the tables of ranks, and two buffers for TCP.
			} {
				require.LessOrEqual(t, large[name], small[name]+slack, name)
			}
		})
	}
}

// pingPong has rank 0 print the median time of 8 bytes to rank 1, while the others wait in Finalize.
func pingPong(world *mpi.Comm) error {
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
		for _, ranks := range []int{25, 250} {
			b.Run(fmt.Sprint(btl, "/", ranks), func(b *testing.B) {
				for b.Loop() {
					r := runJob(b, "pingPong", ranks, nil, "--mca", "btl", btl).OK()
					b.ReportMetric(float64(field(r.Stdout, "one way")), "ns/message")
				}
			})
		}
	}
}
