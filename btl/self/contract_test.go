package self_test

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
	_ "github.com/starling-mpi/starling/btl/self"
)

func TestContract(t *testing.T) { btltest.Run(t, "self") }
