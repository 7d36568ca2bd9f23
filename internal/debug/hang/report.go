package hang

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/text/runs"
)

// The bounds of a report.
const (
	maxGroups = 24
	maxLines  = 12 // This holds for each group.
	maxRanges = 12 // This holds for each list of ranks.
	maxCycles = 4
	maxHops   = 8
)

// Advice follows a Report, and names the usual causes.
const Advice = `  A Recv needs a send with its tag and communicator, and a collective needs every rank to call it.
  A large Send waits for its Recv: ranks that exchange data should use Sendrecv, or Isend and Irecv.`

// A Rank is what is known of one rank. All but the State may be left out.
type Rank struct {
	State
	Host   string
	Pid    int
	Status string // It describes the rank's process.
}

// A group is ranks in the same state.
type group struct {
	ranks []int
	lines []Line // Each has the shortest of the ranks' waits.
}

// Report returns indented lines that show each rank's state, and who waits for whom in a cycle.
func Report(ranks []Rank) string {
	groups := fold(ranks)
	if len(groups) > maxGroups { // Those that do not wait are the likely cause, so they must be shown.
		slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.strongest(), b.strongest()) })
	}
	var lines []string
	for _, g := range groups[:min(len(groups), maxGroups)] {
		lines = append(lines, "  "+g.heading(ranks))
		for _, l := range g.lines[:min(len(g.lines), maxLines)] {
			lines = append(lines, "    "+l.show())
		}
		if more := len(g.lines) - maxLines; more > 0 {
			lines = append(lines, fmt.Sprintf("    and %d more", more))
		}
	}
	if len(groups) > maxGroups {
		var rest []int
		for _, g := range groups[maxGroups:] {
			rest = append(rest, g.ranks...)
		}
		slices.Sort(rest)
		lines = append(lines, "  not shown: "+nameRanks(rest))
	}
	for _, cycle := range cycles(ranks) {
		lines = append(lines, "  "+nameCycle(cycle))
	}
	return strings.Join(lines, "\n")
}

func (l Line) show() string {
	text := l.Text
	if l.Kind != Note {
		text += fmt.Sprintf(", for %v", l.For.Round(100*time.Millisecond))
	}
	if l.Site != "" {
		text += ", at " + l.Site
	}
	return strings.ReplaceAll(text, "\n", " ")
}

func fold(ranks []Rank) (groups []*group) {
	byState := map[string]*group{}
	for number, r := range ranks {
		lines := slices.CompactFunc(slices.Clone(r.Lines), func(a, b Line) bool { return a.Text == b.Text && a.Site == b.Site })
		texts := []string{r.Status}
		for _, l := range lines {
			texts = append(texts, l.Text, l.Site)
		}
		state := strings.Join(texts, "\n")
		g := byState[state]
		if g == nil {
			g = &group{lines: lines}
			byState[state], groups = g, append(groups, g)
		}
		g.ranks = append(g.ranks, number)
		for i := range min(len(lines), len(g.lines)) {
			g.lines[i].For = min(g.lines[i].For, lines[i].For)
		}
	}
	return groups
}

func (g *group) strongest() (kind Kind) {
	for _, l := range g.lines {
		kind = max(kind, l.Kind)
	}
	return kind
}

func (g *group) heading(ranks []Rank) string {
	first, text := ranks[g.ranks[0]], nameRanks(g.ranks)
	if first.Host != "" {
		text += " on " + first.Host
	}
	if slices.ContainsFunc(g.ranks, func(r int) bool { return ranks[r].Host != first.Host }) {
		text += " and elsewhere"
	}
	if len(g.ranks) == 1 && first.Pid != 0 {
		text += fmt.Sprintf(" (pid %d)", first.Pid)
	}
	return strings.TrimSpace(text + ": " + first.Status)
}

// nameRanks shows ascending ranks: "rank 3", "ranks 0-2,5".
func nameRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d", ranks[0])
	}
	text, rest := runs.Format(ranks, maxRanges)
	if len(rest) > 0 {
		text += fmt.Sprintf(" and %d more", len(rest))
	}
	return "ranks " + text
}

// cycles returns some cycles of waiting ranks, if there are any. No two start at the same rank.
func cycles(ranks []Rank) (found [][]int) {
	seen := make([]bool, len(ranks))
	onPath := map[int]int{} // It gives a rank's place in path.
	var path []int
	var visit func(rank int)
	visit = func(rank int) {
		if start, ok := onPath[rank]; ok && len(found) < maxCycles {
			found = append(found, slices.Clone(path[start:]))
			delete(onPath, rank)
		}
		if rank < 0 || rank >= len(ranks) || seen[rank] {
			return
		}
		seen[rank], onPath[rank], path = true, len(path), append(path, rank)
		for _, l := range ranks[rank].Lines {
			visit(l.Peer)
		}
		path = path[:len(path)-1]
		delete(onPath, rank)
	}
	for rank := range ranks {
		visit(rank)
	}
	return found
}

func nameCycle(cycle []int) string {
	if len(cycle) == 1 {
		return fmt.Sprintf("rank %d waits for itself", cycle[0])
	}
	var hops []string
	for _, rank := range cycle[1:min(len(cycle), maxHops)] {
		hops = append(hops, strconv.Itoa(rank))
	}
	text := fmt.Sprintf("rank %d waits for %s", cycle[0], strings.Join(hops, ", which waits for "))
	if len(cycle) > maxHops {
		text += fmt.Sprintf(", and so on round %d ranks to %d", len(cycle), cycle[len(cycle)-1])
	}
	return text + fmt.Sprintf(", which waits for %d", cycle[0])
}
