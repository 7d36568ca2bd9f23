package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/text/runs"
)

// MaxCPUs bounds the numbers in a list of CPUs. Linux itself stops at 8192.
const MaxCPUs = 1 << 14

// ParseList reads a list of numbers and ranges such as "0-3,8", and returns its members in
// ascending order, each once.
func ParseList(text string) ([]int, error) {
	var ranges [][2]int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		lo, errLo := strconv.ParseUint(from, 10, 32)
		hi, errHi := strconv.ParseUint(to, 10, 32)
		if errLo != nil || errHi != nil || lo > hi || hi >= MaxCPUs {
			return nil, fmt.Errorf("%q is not a number below %d or a range of them; a list looks like 0-3,8", item, MaxCPUs)
		}
		ranges = append(ranges, [2]int{int(lo), int(hi)})
	}
	slices.SortFunc(ranges, func(a, b [2]int) int { return a[0] - b[0] })
	var ids []int
	next := 0
	for _, r := range ranges {
		for next = max(next, r[0]); next <= r[1]; next++ {
			ids = append(ids, next)
		}
	}
	return ids, nil
}

// ParseSequence is ParseList, but keeps the numbers in the order of their first mention.
func ParseSequence(text string) ([]int, error) {
	var ids []int
	seen := map[int]bool{}
	for item := range strings.SplitSeq(text, ",") {
		members, err := ParseList(item)
		if err != nil {
			return nil, err
		}
		for _, id := range members {
			if !seen[id] {
				ids, seen[id] = append(ids, id), true
			}
		}
	}
	return ids, nil
}

// FormatList writes ascending numbers in the form that ParseList reads.
func FormatList(ids []int) string {
	text, _ := runs.Format(ids, len(ids))
	return text
}
