// Package inprocess runs a job whose ranks are goroutines of this process.
package inprocess

import (
	"io"

	"github.com/starling-mpi/starling/internal/bootstrap"
)

// A Group is a job whose ranks are goroutines of this process.
type Group = bootstrap.Group

// NewGroup returns a job of size ranks. Their Abort ends only the goroutine that calls it.
func NewGroup(size int, notices io.Writer) *Group { return bootstrap.NewGroup(size, notices) }

// Conns returns the ranks of a new Group that shows its notices on stderr.
func Conns(size int) []bootstrap.Conn { return bootstrap.InProcess(size) }
