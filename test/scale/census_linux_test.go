package scale_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// takeCensus prints what a rank holds once it has talked to two peers, a name and a number on each line.
func takeCensus(_ context.Context, world *mpi.Comm) error {
	fmt.Println("writes_in_Init", field(read("/proc/self/io"), "syscw:"))
	if err := passRound(world); err != nil {
		return err
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/proc/self/fd")
	status := read("/proc/self/status")
	fmt.Printf("heap_bytes %d\ngoroutines %d\ndescriptors %d\nshared_mappings %d\nshared_KiB %d\nprivate_KiB %d\n",
		memory.HeapAlloc, runtime.NumGoroutine(), len(descriptors), strings.Count(read("/proc/self/maps"), "memfd:"),
		field(status, "RssShmem:"), field(status, "RssAnon:"))
	return err
}

func read(file string) string {
	text, _ := os.ReadFile(file) // field reports a file that is missing
	return string(text)
}

// field returns the number after a name, or -1.
func field(text, name string) int {
	n := -1
	if _, rest, found := strings.Cut(text, name); found {
		_, _ = fmt.Sscan(rest, &n)
	}
	return n
}

// census returns the largest of each number among the ranks of a job.
func census(t *testing.T, ranks int, btl string) map[string]int {
	began := time.Now()
	r := testjob.Mpirun(t, "-np", strconv.Itoa(ranks), "--oversubscribe", "--mca", "btl", btl, testjob.Program(t, "census")).OK()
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
	few, many := pick(8, 25), pick(48, 250)
	for _, btl := range []string{"self,vader", "self,tcp"} {
		t.Run(btl, func(t *testing.T) {
			small, large := census(t, few, btl), census(t, many, btl)
			// Chance decides which neighbours were asleep, and which connections are still being made.
			for name, slack := range map[string]int{
				"writes_in_Init":  10,
				"descriptors":     8,
				"goroutines":      20,
				"shared_mappings": 0,
				"shared_KiB":      96,                       // a ring that is polled has a page here
				"heap_bytes":      128*(many-few) + 192<<10, // the tables of ranks, and two buffers for TCP
			} {
				require.LessOrEqual(t, large[name], small[name]+slack, name)
			}
		})
	}
}
