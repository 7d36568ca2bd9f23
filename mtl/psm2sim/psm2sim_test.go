package psm2sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/mtl/mtltest"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

func TestContract(t *testing.T) { mtltest.Run(t, "psm2sim") }

func TestContractOnASlowNetwork(t *testing.T) {
	mtltest.Run(t, "psm2sim",
		mca.Setting{Name: "mpi_pretend_nodes", Value: "a,b,a"},
		mca.Setting{Name: "mtl_psm2sim_latency", Value: "1200us"},
		mca.Setting{Name: "mtl_psm2sim_bandwidth", Value: "200m"})
}

func TestEnvelopesArePackedAsInOpenMPI(t *testing.T) {
	const all = 0xffffffff
	e := mtl.Envelope{Context: 9, Source: 7, Tag: -2}
	require.Equal(t, psm2.Match{Tag: psm2.Tag{all - 1, 7, 9}, Selector: psm2.Tag{all, all, all}}, matchOf(e, 0))
	require.Equal(t, psm2.Tag{all, 0, all}, matchOf(e, mtl.AnySource).Selector)
	require.Equal(t, psm2.Match{Tag: psm2.Tag{0, 7, 9}, Selector: psm2.Tag{0x80000000, all, all}}, matchOf(e, mtl.AnyTag))
	require.Equal(t, e, envelopeOf(tagOf(e)))
}
