//go:build !linux

package pmi

import (
	"errors"

	"github.com/starling-mpi/starling/internal/sys/proc"
)

func copyFromWrapper(proc.Environ) ([]int, error) { return nil, errors.ErrUnsupported }
