package vader_test

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
	_ "github.com/starling-mpi/starling/btl/vader"
)

func TestContract(t *testing.T) { btltest.Run(t, "vader") }
