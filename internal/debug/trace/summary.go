package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const shownPairs = 16

type callTotal struct {
	Name  [32]byte
	Count int
	Time  time.Duration
}

type pairTotal struct{ From, To, Messages, Bytes int }

// rankTotals holds one rank's totals, in a form that can be sent.
type rankTotals struct {
	calls   []callTotal
	pairs   []pairTotal
	dropped []int // It holds one number.
}

func (r *Recorder) rankTotals() (t rankTotals) {
	for name, total := range r.calls {
		copy(total.Name[:], name)
		t.calls = append(t.calls, total)
	}
	for peer, total := range r.sent {
		total.From, total.To = r.env.Rank(), peer
		t.pairs = append(t.pairs, total)
	}
	t.dropped = []int{r.dropped}
	return t
}

// A summary adds up the ranks' totals. Its size does not grow with the job's.
type summary struct {
	calls    map[[32]byte]callTotal
	heaviest []pairTotal
	pairs    int
	dropped  int
}

func (s *summary) add(t rankTotals) {
	for _, c := range t.calls {
		total := s.calls[c.Name]
		s.calls[c.Name] = callTotal{c.Name, total.Count + c.Count, total.Time + c.Time}
	}
	s.pairs += len(t.pairs)
	s.heaviest = append(s.heaviest, t.pairs...)
	slices.SortFunc(s.heaviest, func(a, b pairTotal) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	s.heaviest = s.heaviest[:min(len(s.heaviest), shownPairs)]
	for _, n := range t.dropped {
		s.dropped += n
	}
}

func (s *summary) String() string {
	var text strings.Builder
	if s.dropped > 0 {
		fmt.Fprintf(&text, "  it lacks the last %d calls; mpi_trace_limit allows more\n", s.dropped)
	}
	fmt.Fprintf(&text, "  %-20s %10s %14s\n", "call", "count", "seconds")
	for _, c := range slices.SortedFunc(maps.Values(s.calls), func(a, b callTotal) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), bytes.Compare(a.Name[:], b.Name[:]))
	}) {
		fmt.Fprintf(&text, "  %-20s %10d %14.6f\n", bytes.TrimRight(c.Name[:], "\x00"), c.Count, c.Time.Seconds())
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
