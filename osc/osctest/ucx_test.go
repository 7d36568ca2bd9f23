//go:build cgo && linux

package osctest

import (
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestUCX(t *testing.T) {
	testenv.UseUCX(t, "sm")
	Run(t, "ucx")
}
