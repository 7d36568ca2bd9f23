package main

import (
	"cmp"
	"math"
	"slices"
)

const (
	clearGain = 0.9  // A clear winner takes at most this share of the other's time.
	noLoss    = 1.03 // Up to this share of the other's time is no loss.
)

// beats reports whether t is faster by more than noise: by a tenth, and with all its batches but one
// ahead of all the other's but one.
func (t timing) beats(other timing) bool {
	return t.median() <= clearGain*other.median() && t.micros[batches-2] < other.micros[1]
}

// A verdict is what to do about a survey.
type verdict struct {
	survey
	picks []int // It has a candidate for each size, and is nil to keep the default.
}

func (s survey) judge() verdict {
	picks := s.pickBySize()
	if s.tested == noBytes {
		picks = s.pickForAllSizes()
	}
	if slices.Max(picks) == byDefault {
		picks = nil
	}
	return verdict{s, picks}
}

// pickBySize keeps an algorithm for as long as it is ahead of the default and nothing beats it.
func (s survey) pickBySize() (picks []int) {
	pick := byDefault
	for _, size := range s.sizes {
		t := size.timings
		if t[pick].median() > t[byDefault].median() {
			pick = byDefault
		}
		if best := size.fastest(); t[best].beats(t[pick]) {
			pick = best
		}
		if size.runsAnyway(pick) {
			pick = byDefault
		}
		picks = append(picks, pick)
	}
	return picks
}

// fastest returns the best of the forced algorithms.
func (s surveyed) fastest() int {
	forced := s.timings[byDefault+1:]
	best := slices.MinFunc(forced, func(a, b timing) int { return cmp.Compare(a.median(), b.median()) })
	return byDefault + 1 + slices.Index(forced, best)
}

// runsAnyway reports whether a candidate is the default's own algorithm, which can only seem to differ from it.
func (s surveyed) runsAnyway(candidate int) bool {
	return s.timings[byDefault].choice == choice{tunedName, s.timings[candidate].algorithm}
}

// pickForAllSizes returns the algorithm with the least geometric mean of those that are worth a rule.
func (s survey) pickForAllSizes() []int {
	best, least := byDefault, math.Inf(1)
	for candidate := byDefault + 1; candidate < len(s.sizes[0].timings); candidate++ {
		sum := 0.0
		for _, size := range s.sizes {
			sum += math.Log(size.timings[candidate].median())
		}
		if sum < least && s.onlyGains(candidate) {
			best, least = candidate, sum
		}
	}
	return slices.Repeat([]int{best}, len(s.sizes))
}

// onlyGains reports whether a candidate beats the default at some size, and loses at none.
func (s survey) onlyGains(candidate int) (gains bool) {
	for _, size := range s.sizes {
		if size.runsAnyway(candidate) {
			continue
		}
		forced, standard := size.timings[candidate], size.timings[byDefault]
		if forced.median() > noLoss*standard.median() {
			return false
		}
		gains = gains || forced.beats(standard)
	}
	return gains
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
		case v.picks[i] == byDefault:
		case last >= 0 && rules[last].algorithm == r.algorithm && rules[last].maxBytes+1 == r.minBytes:
			rules[last].maxBytes = r.maxBytes
		default:
			rules = append(rules, r)
		}
	}
	return rules
}
