package cm

import (
	"testing"

	"github.com/starling-mpi/starling/mca"
	_ "github.com/starling-mpi/starling/mtl/psm2sim"
	"github.com/starling-mpi/starling/pml/pmltest"
)

func TestContract(t *testing.T) { pmltest.Run(t, "cm", mca.Setting{Name: "mtl", Value: "psm2sim"}) }
