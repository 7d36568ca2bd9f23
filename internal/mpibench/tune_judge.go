package mpibench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	clearGain = 0.9  // of the other's time, at most
	noLoss    = 1.03 // likewise
)

// beats reports whether t is faster by more than noise: by a tenth, and with all its batches but one
// ahead of all the other's but one.
func (t timing) beats(other timing) bool {
	return t.median() <= clearGain*other.median() && t.micros[batches-2] < other.micros[1]
}

// A verdict is what to do about a survey.
type verdict struct {
	survey
	picks []int  // a candidate for each size; nil to keep the default
	why   string // the default is kept
}

func (s survey) judge() verdict {
	picks := s.pickBySize()
	if s.tested == noBytes {
		picks = s.pickForAllSizes()
	}
	if slices.Max(picks) == byTable {
		// The table may beat sm or han, but only a rule hands it their calls.
		if twin := s.sizes[0].twinOfTable(); s.tested == noBytes {
			picks = slices.Repeat([]int{twin}, len(picks))
		} else {
			picks[0] = twin
		}
	}
	if why := s.objection(picks); why != "" {
		return verdict{survey: s, why: why}
	}
	return verdict{survey: s, picks: picks}
}

// pickBySize keeps an algorithm for as long as it is ahead of the table and nothing beats it.
func (s survey) pickBySize() (picks []int) {
	pick := byTable
	for _, size := range s.sizes {
		t := size.timings
		if t[pick].median() > t[byTable].median() {
			pick = byTable
		}
		// The table's own algorithm, when forced, can only seem to beat it.
		if best := size.fastest(); t[best].beats(t[pick]) && t[best].algorithm != t[pick].algorithm {
			pick = best
		}
		if t[pick].algorithm == t[byTable].algorithm {
			pick = byTable
		}
		picks = append(picks, pick)
	}
	return picks
}

// fastest returns the best of the candidates that tuned runs.
func (s surveyed) fastest() int {
	best := slices.MinFunc(s.timings[byTable:], func(a, b timing) int { return cmp.Compare(a.median(), b.median()) })
	return byTable + slices.Index(s.timings[byTable:], best)
}

// twinOfTable returns the forced candidate that runs the table's algorithm, or else the table.
func (s surveyed) twinOfTable() int {
	same := func(t timing) bool { return t.algorithm == s.timings[byTable].algorithm }
	return byTable + 1 + slices.IndexFunc(s.timings[byTable+1:], same)
}

// pickForAllSizes returns the algorithm with the least geometric mean of those that are worth a rule.
func (s survey) pickForAllSizes() []int {
	best, least := slices.Repeat([]int{byTable}, len(s.sizes)), math.Inf(1)
	for candidate := byTable + 1; candidate < len(s.sizes[0].timings); candidate++ {
		picks, sum := slices.Repeat([]int{candidate}, len(s.sizes)), 0.0
		for _, size := range s.sizes {
			sum += math.Log(size.timings[candidate].median())
		}
		if sum < least && s.objection(picks) == "" {
			best, least = picks, sum
		}
	}
	return best
}

// objection says why picks should not become rules, if they should not. With any rule, tuned takes
// all calls of the collective, so the picks must match sm and han wherever those would have run.
func (s survey) objection(picks []int) string {
	if s.underHan && s.displaces() == "han" {
		return "rules would also take from sm the steps that the other collectives of han make within a node"
	}
	gains := false
	for i, size := range s.sizes {
		picked, standard := size.timings[picks[i]], size.timings[byDefault]
		if standard.component == tunedName && picked.algorithm == size.timings[byTable].algorithm {
			continue // what runs anyway
		}
		if picked.median() > noLoss*standard.median() && (standard.component != tunedName || s.tested == noBytes) {
			return fmt.Sprintf("rules would take every call from %s, which is faster at %d bytes", standard.component, size.bytes)
		}
		gains = gains || picked.beats(standard)
	}
	if !gains || slices.Max(picks) == byTable {
		return "no algorithm is clearly faster than the default"
	}
	return ""
}

// A rule is an algorithm for the calls from minBytes to maxBytes.
type rule struct {
	algorithm          string
	minBytes, maxBytes int
}

// rules lets each size speak for those up to halfway to the next, on a logarithmic scale.
func (v verdict) rules() (rules []rule) {
	if v.picks == nil {
		return nil
	}
	from := 0
	for i, size := range v.sizes {
		r := rule{size.timings[v.picks[i]].algorithm, from, size.bytes * sizeStep / 2}
		from = r.maxBytes + 1
		switch last := len(rules) - 1; {
		case v.picks[i] == byTable:
		case last >= 0 && rules[last].algorithm == r.algorithm && rules[last].maxBytes+1 == r.minBytes:
			rules[last].maxBytes = r.maxBytes
		default:
			rules = append(rules, r)
		}
	}
	return rules
}
