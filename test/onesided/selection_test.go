package onesided

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

func TestSelection(t *testing.T) {
	testenv.UseUCX(t, "sm,tcp")
	// These make loopback count as hardware that is worth using.
	hardware := []string{"OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any"}
	for _, c := range []struct {
		pml     string
		environ []string
		want    string
	}{
		{"ob1", nil, "pt2pt"},
		{"ob1", hardware, "pt2pt"},
		{"ucx", hardware, "ucx"},
		{"ucx", []string{"OMPI_MCA_pml_ucx_devices=none"}, "pt2pt"},
		{"ucx", append(hardware, "OMPI_MCA_spml=yoda"), "pt2pt"},
		{"ob1", []string{"OMPI_MCA_spml=ucx"}, "ucx"},
		{"ob1", []string{"OMPI_MCA_osc=ucx"}, "ucx"},
	} {
		params, err := mca.Load(mca.Sources{Environ: append(c.environ, "OMPI_MCA_pml="+c.pml)})
		require.NoError(t, err)
		env, err := jobenv.Join(jobenv.InProcess(inprocess.NewGroup(1, t.Output()).Conns())[0], params)
		require.NoError(t, err)
		layer, err := mca.OpenBest(pml.Framework, params, func(p pml.Component) (pml.Module, error) { return p.Open(env, params) })
		require.NoError(t, err)
		best, err := mca.OpenBest(osc.Framework, params, func(o osc.Component) (osc.Module, error) { return o.Open(env, params, c.pml) })
		require.NoError(t, err)
		require.Equal(t, c.want, best.Name, "pml %s, %v", c.pml, c.environ)
		env.Stop()
		require.NoError(t, errors.Join(layer.Module.Close(), env.Close()))
	}
}
