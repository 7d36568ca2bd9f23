// Package fdlimit words the way out for a rank that has run out of file descriptors.
package fdlimit

import (
	"errors"
	"fmt"
	"syscall"
)

// Advise adds the way out to an error that the limit on open files has caused, and returns any other as it is.
func Advise(err error) error {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ETOOMANYREFS) { // Descriptors in transit count too.
		return fmt.Errorf("%w; a rank needs up to two descriptors for each peer that it talks to, so raise ulimit -Hn", err)
	}
	return err
}
