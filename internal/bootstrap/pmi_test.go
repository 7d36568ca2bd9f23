package bootstrap_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	_ "github.com/starling-mpi/starling/internal/bootstrap/pmi"
)

func TestDescriptorThatAWrapperClosed(t *testing.T) {
	t.Setenv(frame.JoinedVar, "")
	_, err := bootstrap.Connect([]string{"PMI_FD=9999", "PMI_RANK=0", "PMI_SIZE=2"}, nil)
	require.ErrorContains(t, err, "PMI_FD=9999 is not the launcher's socket")
}
