package debugging_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const ringRounds = 1500 // enough for a rank's part to travel in several pieces

// traced gives each message of rank 0 a size of its own. Rank 1 takes them in every way that could
// upset their pairing.
func traced(ctx context.Context, world *mpi.Comm) error {
	reversed, err := world.Split(0, -world.Rank())
	errs := []error{err}
	switch room := func() mpi.Buffer { return of[byte](10) }; world.Rank() {
	case 0:
		errs = append(errs, world.Send(of[byte](1), 1, 0), mpi.WaitAll(reversed.Isend(of[byte](2), 1, 0)),
			world.Send(of[byte](3), 1, 0), world.Send(of[byte](4), 1, 1), world.Ssend(of[byte](5), 1, 0))
	case 1:
		world.Irecv(room(), 0, 9).Cancel()
		first, err := world.Mprobe(ctx, 0, 0)
		early, late := world.Irecv(room(), mpi.AnySource, 0), world.Irecv(room(), 0, 0)
		errs = append(errs, err, mpi.WaitAll(late, early))
		errs = append(errs, mpi.WaitAll(world.Irecv(room(), 0, mpi.AnyTag), first.Irecv(room()), reversed.Irecv(room(), 2, 0)))
	}
	errs = append(errs, world.Barrier())
	for round := range ringRounds {
		_, err := world.Sendrecv(of[byte](100+ringRounds), (world.Rank()+2)%3, 2, of[byte](100+round), (world.Rank()+1)%3, 2)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

type traceEvent struct {
	Ph, Name, ID string
	Pid, Tid     int
	Ts, Dur      float64
	Args         struct{ From, To, Bytes int }
}

func runTraced(t *testing.T, options ...string) ([]traceEvent, string) {
	path := filepath.Join(t.TempDir(), "trace.json")
	r := testjob.Mpirun(t, append(options, "-H", "localhost:3", "--mca", "mpi_trace", path, testjob.Program(t, "traced"))...).OK()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var file struct{ TraceEvents []traceEvent }
	require.NoError(t, json.Unmarshal(data, &file))
	return file.TraceEvents, r.Stderr
}

func TestArrowsJoinEachSendToItsReceive(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{nil, {"--mca", "mpi_check", "1", "--mca", "pml", "cm", "--mca", "mtl", "psm2sim"}} {
		events, summary := runTraced(t, options...)
		type end struct {
			at   float64
			call traceEvent
		}
		ends, calls := map[string]map[string]end{"s": {}, "f": {}}, map[string]int{}
		for i, e := range events {
			if e.Ph == "s" || e.Ph == "f" {
				call := events[i-1]
				require.True(t, call.Pid == e.Pid && call.Tid == e.Tid && call.Ts <= e.Ts && e.Ts < call.Ts+call.Dur, "%v is not in %v", e, call)
				ends[e.Ph][e.ID] = end{e.Ts, call}
			}
			calls[e.Name]++
		}
		require.Equal(t, []int{3, 3, 3}, []int{calls["process_name"], calls["Split"], calls["Barrier"]})
		require.Equal(t, []int{5 + 3*ringRounds, 5 + 3*ringRounds}, []int{len(ends["s"]), len(ends["f"])})
		var firstFive []string
		for id, tail := range ends["s"] {
			head := ends["f"][id]
			require.Equal(t, tail.call.Args, head.call.Args, id)
			require.Equal(t, []int{tail.call.Args.From + 1, tail.call.Args.To + 1}, []int{tail.call.Pid, head.call.Pid}, id)
			require.Less(t, tail.at, head.at+100, "all ranks share one time axis") // but for the slewing of the clock
			if tail.call.Args.Bytes < 100 {
				firstFive = append(firstFive, fmt.Sprint(tail.call.Args.Bytes, " ", tail.call.Name, " ", head.call.Name))
			}
		}
		require.ElementsMatch(t, []string{"1 Send Message.Irecv", "2 Isend Irecv", "3 Send Irecv", "4 Send Irecv", "5 Ssend Irecv"}, firstFive)
		requireFullSummary(t, summary)
	}
}

func requireFullSummary(t *testing.T, summary string) {
	ring := ringRounds * (100 + 99 + ringRounds) / 2
	require.Regexp(t, fmt.Sprintf(`Sendrecv +%d +\d+\.\d+\n`, 3*ringRounds), summary)
	require.Regexp(t, fmt.Sprintf(`0 to 1 +%d +%d\n  1 to 2 +%d +%d\n`, ringRounds+5, ring+15, ringRounds, ring), summary)
}

func TestTraceKeepsToItsLimit(t *testing.T) {
	t.Parallel()
	events, summary := runTraced(t, "--mca", "mpi_trace_limit", "20")
	require.LessOrEqual(t, len(events), 3*(1+2*20))
	require.Contains(t, summary, "mpi_trace_limit allows more")
	requireFullSummary(t, summary)
}

func TestBadTraceFileFailsInit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "absent", "trace.json")
	testjob.Mpirun(t, "-H", "localhost:3", "--mca", "mpi_trace", path, testjob.Program(t, "traced")).Exits(1, "Init: mpi_trace: open "+path)
}
