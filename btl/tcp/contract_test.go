package tcp

import (
	"testing"

	"github.com/starling-mpi/starling/btl/btltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
)

func TestContract(t *testing.T) { btltest.Run(t, "tcp") }

func TestContractEncrypted(t *testing.T) {
	always := mca.Setting{Name: "btl_tcp_encrypt", Value: "always"}
	t.Run("default buffers", func(t *testing.T) {
		testenv.NeedTime(t, "runs the whole kit again")
		btltest.Run(t, "tcp", always)
	})
	t.Run("small buffers", func(t *testing.T) { btltest.Run(t, "tcp", append(smallBuffers, always)...) })
}

func TestContractWithSmallBuffers(t *testing.T) { btltest.Run(t, "tcp", smallBuffers...) }

// With these, writes are cut short and reads end within a record all the time.
var smallBuffers = []mca.Setting{
	{Name: "mpi_pretend_nodes", Value: "a,b"},
	{Name: "btl_tcp_max_send_size", Value: "4000"},
	{Name: "btl_tcp_sndbuf", Value: "64k"},
	{Name: "btl_tcp_rcvbuf", Value: "128k"},
}
