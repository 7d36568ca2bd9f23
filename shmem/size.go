package shmem

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/mpi"
)

const (
	sizeVariable    = "SHMEM_SYMMETRIC_SIZE"
	defaultHeapSize = 256 << 20
	maxHeapSize     = 1024 << 40
)

// heapSize returns the bytes in each PE's heap, and the variable that decides that.
func heapSize() (size int, variable string, err error) {
	for _, variable := range []string{sizeVariable, "SMA_SYMMETRIC_SIZE", "SHMEM_SYMMETRIC_HEAP_SIZE"} {
		if text := strings.TrimSpace(os.Getenv(variable)); text != "" {
			if size, err = parseSize(text); err != nil {
				err = fmt.Errorf("%w: %s=%.40q %w", mpi.ErrArg, variable, text, err)
			}
			return size, variable, err
		}
	}
	return defaultHeapSize, sizeVariable, nil
}

var (
	errNotASize = errors.New("is not a size: write a number of bytes, or one with k, m, g or t, such as 512m or 1.5g")
	errTooLarge = errors.New("is above the limit of 1024t")
)

// parseSize reads a decimal number and an optional suffix, and rounds up. As OpenSHMEM requires, it
// ignores whatever follows the suffix.
func parseSize(text string) (int, error) {
	whole, rest := cutDigits(text)
	var fraction string
	if after, found := strings.CutPrefix(rest, "."); found {
		fraction, rest = cutDigits(after)
	}
	unit := 1
	if rest != "" {
		power := strings.IndexByte("kKmMgGtT", rest[0])
		if power < 0 {
			return 0, errNotASize
		}
		unit <<= 10 * (power/2 + 1)
	}
	if whole == "" && fraction == "" {
		return 0, errNotASize
	}

	units, err := strconv.Atoi(cmp.Or(whole, "0"))
	if err != nil || units > maxHeapSize/unit {
		return 0, errTooLarge
	}
	part := 0
	for i := len(fraction) - 1; i >= 0; i-- { // Rounding up at each digit is rounding up once.
		part = (int(fraction[i]-'0')*unit + part + 9) / 10
	}
	if units*unit+part > maxHeapSize {
		return 0, errTooLarge
	}
	return units*unit + part, nil
}

func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}
