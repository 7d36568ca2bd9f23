package mcatext

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ParseInt reads a whole number in decimal or as 0x hex, with an optional k, m, g or t for powers of 1024.
func ParseInt(s string) (int, error) {
	digits, shift := cutMultiplier(strings.ToLower(strings.TrimSpace(s)))
	sign, base := "", 10
	if strings.HasPrefix(digits, "-") || strings.HasPrefix(digits, "+") {
		sign, digits = digits[:1], digits[1:]
	}
	if hex, ok := strings.CutPrefix(digits, "0x"); ok && !strings.ContainsAny(hex, "+-") {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(sign+digits, base, 0)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, errors.New("not a whole number such as 4096, 0x1000 or 4k")
	case err != nil || n > math.MaxInt>>shift || n < math.MinInt>>shift:
		return 0, fmt.Errorf("beyond the limit of %d", math.MaxInt)
	}
	return int(n) << shift, nil
}

// cutMultiplier takes a suffix such as k, kb or kib off s, and returns its power of two.
func cutMultiplier(s string) (digits string, shift int) {
	for i, letter := range []string{"k", "m", "g", "t"} {
		for _, unit := range []string{"", "b", "ib"} {
			if digits, ok := strings.CutSuffix(s, letter+unit); ok {
				return strings.TrimSpace(digits), 10 * (i + 1)
			}
		}
	}
	return s, 0
}
