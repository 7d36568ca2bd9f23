package tcp

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
	"github.com/starling-mpi/starling/mca"
)

func TestContract(t *testing.T) { btltest.Run(t, "tcp") }

// With these, writes are cut short and reads end within a record all the time.
func TestContractWithSmallBuffers(t *testing.T) {
	btltest.Run(t, "tcp",
		mca.Setting{Name: "mpi_pretend_nodes", Value: "a,b"},
		mca.Setting{Name: "btl_tcp_max_send_size", Value: "4000"},
		mca.Setting{Name: "btl_tcp_sndbuf", Value: "64k"},
		mca.Setting{Name: "btl_tcp_rcvbuf", Value: "128k"})
}
