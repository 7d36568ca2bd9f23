package btl_test

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
	_ "github.com/starling-mpi/starling/btl/self"
)

func TestContractOfSelf(t *testing.T) { btltest.Run(t, "self") }
