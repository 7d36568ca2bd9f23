package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const shownPairs = 16

type callTotal struct {
	Count int
	Time  time.Duration
}

type pairTotal struct{ From, To, Messages, Bytes int }

// rankTotals adds up one rank's calls. It travels to rank 0 as JSON.
type rankTotals struct {
	Calls   map[string]callTotal
	Sent    map[int]pairTotal // Its keys are ranks in the world.
	Dropped int
}

// A summary adds up the ranks' totals. Its size does not grow with the job's.
type summary struct {
	calls    map[string]callTotal
	heaviest []pairTotal
	pairs    int
	dropped  int
}

func (s *summary) add(encoded []byte) {
	var t rankTotals
	_ = json.Unmarshal(encoded, &t) // Only a transfer that has failed can spoil it, and then no summary is shown.
	for name, c := range t.Calls {
		total := s.calls[name]
		s.calls[name] = callTotal{total.Count + c.Count, total.Time + c.Time}
	}
	s.pairs, s.dropped = s.pairs+len(t.Sent), s.dropped+t.Dropped
	s.heaviest = slices.AppendSeq(s.heaviest, maps.Values(t.Sent))
	slices.SortFunc(s.heaviest, func(a, b pairTotal) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	s.heaviest = s.heaviest[:min(len(s.heaviest), shownPairs)]
}

func (s *summary) String() string {
	var text strings.Builder
	if s.dropped > 0 {
		fmt.Fprintf(&text, "  it lacks the last %d calls; mpi_trace_limit allows more\n", s.dropped)
	}
	fmt.Fprintf(&text, "  %-20s %10s %14s\n", "call", "count", "seconds")
	for _, name := range slices.SortedFunc(maps.Keys(s.calls), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.calls[b].Time, s.calls[a].Time), cmp.Compare(a, b))
	}) {
		fmt.Fprintf(&text, "  %-20s %10d %14.6f\n", name, s.calls[name].Count, s.calls[name].Time.Seconds())
	}
	if s.pairs > 0 {
		fmt.Fprintf(&text, "  %-20s %10s %14s\n", "ranks", "messages", "bytes")
	}
	for _, p := range s.heaviest {
		fmt.Fprintf(&text, "  %-20s %10d %14d\n", fmt.Sprintf("%d to %d", p.From, p.To), p.Messages, p.Bytes)
	}
	if more := s.pairs - len(s.heaviest); more > 0 {
		fmt.Fprintf(&text, "  and %d more pairs\n", more)
	}
	return text.String()
}
