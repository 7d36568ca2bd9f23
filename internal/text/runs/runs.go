// Package runs writes lists of numbers briefly, as in "0-2,5".
package runs

import (
	"strconv"
	"strings"
)

// Format writes the first runs of some ascending numbers, up to a limit, and returns the numbers left over.
func Format(numbers []int, limit int) (text string, rest []int) {
	var items []string
	for len(numbers) > 0 && len(items) < limit {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		item := strconv.Itoa(numbers[0])
		if n > 1 {
			item += "-" + strconv.Itoa(numbers[n-1])
		}
		items, numbers = append(items, item), numbers[n:]
	}
	return strings.Join(items, ","), numbers
}
