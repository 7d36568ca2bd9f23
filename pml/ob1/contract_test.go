package ob1_test

import (
	"testing"

	_ "github.com/starling-mpi/starling/btl/self"
	_ "github.com/starling-mpi/starling/btl/vader"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
	_ "github.com/starling-mpi/starling/pml/ob1"
	"github.com/starling-mpi/starling/pml/pmltest"
)

func TestContract(t *testing.T) { pmltest.Run(t, "ob1") }

func TestContractWithLittleRoomForUnexpectedMessages(t *testing.T) {
	limits := testenv.First(1, "20k", "0")
	t.Setenv("STARLING_TEST_LONG", "") // The limit makes no difference to a huge message.
	for _, limit := range limits {
		t.Run(limit, func(t *testing.T) { pmltest.Run(t, "ob1", mca.Setting{Name: "pml_ob1_unexpected_limit", Value: limit}) })
	}
}

// vader is the transport that is a btl.Peeker, without which TryRecv always declines.
func TestContractOverSharedMemory(t *testing.T) {
	t.Setenv("STARLING_TEST_LONG", "")
	pmltest.Run(t, "ob1", mca.Setting{Name: "btl", Value: "self,vader"})
}
