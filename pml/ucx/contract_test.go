//go:build cgo && linux

package ucx

import (
	"flag"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml/pmltest"
)

var prefix = flag.String("ucx-prefix", "", "check the contract on the UCX under this prefix")

func TestContract(t *testing.T) {
	for _, transports := range testenv.First(1, "sm", "tcp", "tcp,cma") { // The last has copies queued while sockets close.
		t.Run(transports, func(t *testing.T) {
			testenv.UseUCX(t, transports)
			pmltest.Run(t, name, mca.Setting{Name: "pml_ucx_prefix", Value: *prefix})
		})
	}
}

func TestContractWithLittleRoomForUnexpectedMessages(t *testing.T) {
	testenv.NeedTime(t, "runs the whole kit again")
	t.Setenv("STARLING_TEST_LONG", "") // The limit makes no difference to a huge message.
	for _, limit := range []string{"0", "20k"} {
		t.Run(limit, func(t *testing.T) {
			testenv.UseUCX(t, "sm")
			pmltest.Run(t, name, mca.Setting{Name: "pml_ucx_prefix", Value: *prefix}, mca.Setting{Name: "pml_base_unexpected_limit", Value: limit})
		})
	}
}
