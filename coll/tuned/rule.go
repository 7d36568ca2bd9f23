package tuned

import "cmp"

// A rule picks an algorithm for some calls. It looks only at values that all ranks share.
type rule struct {
	ranks, bytes interval
	when         needs  // The call must meet these, which include those of the algorithm.
	use          string // It names the algorithm.
	options

	index int // This is the algorithm's place in its algorithmSet.
}

// options adjust an algorithm. Zero leaves the choice to it.
type options struct {
	segment  int // One message of a pipeline has this many bytes.
	fanout   int // It is the radix of a knomial tree, or the number of chains.
	requests int // An Alltoall keeps this many exchanges open.
}

const (
	defaultSegment  = 128 << 10
	defaultFanout   = 4
	defaultRequests = 8

	maxSegment = 1 << 40
	maxFanout  = 1 << 20
)

func (o *options) segmentOrDefault() int { return cmp.Or(o.segment, defaultSegment) }
func (o *options) chainCount() int       { return cmp.Or(o.fanout, defaultFanout) }
func (o *options) radix() int            { return max(cmp.Or(o.fanout, defaultFanout), 2) }

// An interval holds the numbers from lo up to, but not including, end. An end of 0 is no end, so the
// zero interval holds all.
type interval struct{ lo, end int }

func upTo(n int) interval    { return interval{end: n + 1} }
func atLeast(n int) interval { return interval{lo: n} }

// fewFrom ends at 8 ranks. More may have so many cores that one rank's messages take longer than all the work.
func fewFrom(n int) interval { return interval{n, 8 + 1} }

func (i interval) holds(n int) bool { return n >= i.lo && (n < i.end || i.end == 0) }

// collectiveIDs is the number of collectives that Open MPI's rules files can name.
const collectiveIDs = 22

// A ruleSet has a table for each collective, by id.
type ruleSet [collectiveIDs][]rule

// firstFit returns the first rule that fits a call, or nil. It is given the conditions that do not follow from the ranks.
func firstFit(table []rule, ranks, bytes int, conditions needs) *rule {
	conditions |= met(ranks)
	for i := range table {
		if r := &table[i]; r.ranks.holds(ranks) && r.bytes.holds(bytes) && r.when&^conditions == 0 {
			return r
		}
	}
	return nil
}
