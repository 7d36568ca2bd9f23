//go:build !(cgo && linux)

package ucx

import (
	"errors"
	"fmt"
	"runtime"
)

// Unsupported says why this build cannot use UCX. Unless required, it wraps mca.ErrUnavailable.
func Unsupported(required bool) error {
	if runtime.GOOS != "linux" {
		return refusal(fmt.Errorf("UCX needs Linux, and this program was built for %s", runtime.GOOS), required)
	}
	return refusal(errors.New("this program was built without cgo, so it cannot load UCX; build it with CGO_ENABLED=1"), required)
}
