//go:build linux

package unixbtl

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
)

func TestContract(t *testing.T) { btltest.Run(t, "unix") }
