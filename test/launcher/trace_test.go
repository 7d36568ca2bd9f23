package launcher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const ringRounds = 1500 // A rank's part then travels in several pieces.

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
	r := slots(3).run(t, append(options, "--mca", "mpi_trace", path, testjob.Program(t, "traced"))...).OK()
	var file struct{ TraceEvents []traceEvent }
	require.NoError(t, json.Unmarshal([]byte(fixture.Read(t, path)), &file))
	return file.TraceEvents, r.Stderr
}

type arrow struct{ tail, head traceEvent }

// importArrows follows Perfetto's importer. It takes events in order of time, drops a slice that sticks
// out of another, binds each end of an arrow to the innermost slice, drops an arrow that ends before
// it starts, and points the rest at whichever slice starts later.
func importArrows(t *testing.T, events []traceEvent) (arrows []arrow) {
	type bound struct{ slice, call traceEvent }
	nanos := func(micros float64) int { return int(math.Round(1000 * micros)) }
	end := func(e traceEvent) int { return nanos(e.Ts) + nanos(e.Dur) }
	stacks, tails := map[int][]traceEvent{}, map[string]bound{}
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b traceEvent) int { return cmp.Compare(a.Ts, b.Ts) }) {
		stack := slices.DeleteFunc(stacks[e.Tid], func(open traceEvent) bool { return end(open) <= nanos(e.Ts) })
		switch e.Ph {
		case "X":
			require.True(t, len(stack) == 0 || end(e) <= end(stack[len(stack)-1]), "%v sticks out of %v", e, stack)
			stack = append(stack, e)
		case "s", "f":
			require.NotEmpty(t, stack, "%v is in no slice", e)
			here := bound{stack[len(stack)-1], stack[len(stack)-1]}
			if here.slice.Name == "arrival" {
				here.call = stack[len(stack)-2]
			}
			tail, started := tails[e.ID]
			require.Equal(t, e.Ph == "f", started, "%v", e)
			if tails[e.ID] = here; started {
				require.LessOrEqual(t, tail.slice.Ts, here.slice.Ts, "%v would point at its send", e)
				arrows = append(arrows, arrow{tail.call, here.call})
			}
		}
		stacks[e.Tid] = stack
	}
	return arrows
}

func TestArrowsJoinEachSendToItsReceive(t *testing.T) {
	testenv.NeedTime(t, "makes thousands of calls")
	t.Parallel()
	for _, options := range [][]string{nil, {"--mca", "mpi_check", "1", "--mca", "pml", "cm", "--mca", "mtl", "psm2sim"}} {
		events, summary := runTraced(t, options...)
		calls := map[string]int{}
		for _, e := range events {
			calls[e.Name]++
		}
		require.Equal(t, []int{3, 3, 3}, []int{calls["process_name"], calls["Split"], calls["Barrier"]})
		arrows := importArrows(t, events)
		require.Len(t, arrows, 5+3*ringRounds)
		var firstFive []string
		for _, a := range arrows {
			require.Equal(t, a.tail.Args, a.head.Args)
			require.Equal(t, []int{a.tail.Args.From + 1, a.tail.Args.To + 1}, []int{a.tail.Pid, a.head.Pid})
			if a.tail.Args.Bytes < 100 {
				firstFive = append(firstFive, fmt.Sprint(a.tail.Args.Bytes, " ", a.tail.Name, " ", a.head.Name))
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
	testenv.NeedTime(t, "makes thousands of calls")
	t.Parallel()
	events, summary := runTraced(t, "--mca", "mpi_trace_limit", "20")
	require.LessOrEqual(t, len(events), 3*(1+3*20))
	require.Contains(t, summary, "mpi_trace_limit allows more")
	requireFullSummary(t, summary)
}

func TestBadTraceFileFailsInit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "absent", "trace.json")
	slots(3).run(t, "--mca", "mpi_trace", path, testjob.Program(t, "traced")).Exits(1, "Init: mpi_trace: open "+path)
}
