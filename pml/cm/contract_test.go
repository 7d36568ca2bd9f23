package cm

import (
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
	_ "github.com/starling-mpi/starling/mtl/psm2sim"
	"github.com/starling-mpi/starling/pml/pmltest"
)

func TestContract(t *testing.T) { pmltest.Run(t, "cm", mca.Setting{Name: "mtl", Value: "psm2sim"}) }

func TestContractWithLittleRoomForUnexpectedMessages(t *testing.T) {
	testenv.NeedTime(t, "runs the whole kit again")
	t.Setenv("STARLING_TEST_LONG", "") // The limit makes no difference to a huge message.
	for _, limit := range []string{"0", "20k"} {
		t.Run(limit, func(t *testing.T) {
			pmltest.Run(t, "cm", mca.Setting{Name: "mtl", Value: "psm2sim"}, mca.Setting{Name: "pml_base_unexpected_limit", Value: limit})
		})
	}
}
