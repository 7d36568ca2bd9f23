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

// ParseSequence reads a list of numbers and ranges such as "8,0-3", and returns its members in the order of
// their first mention.
func ParseSequence(text string) ([]int, error) {
	var ids []int
	var seen [MaxCPUs]bool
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
		for id := int(lo); id <= int(hi); id++ {
			if !seen[id] {
				ids, seen[id] = append(ids, id), true
			}
		}
	}
	return ids, nil
}

// ParseList is ParseSequence, but returns the members in ascending order.
func ParseList(text string) ([]int, error) {
	ids, err := ParseSequence(text)
	slices.Sort(ids)
	return ids, err
}

// FormatList writes ascending numbers in the form that ParseList reads.
func FormatList(ids []int) string {
	text, _ := runs.Format(ids, len(ids))
	return text
}
