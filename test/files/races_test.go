package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/core/file"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// These change a file during a call. Every order of events has a right result, so none depends on timing to pass.

// One job may load a checkpoint while another saves the next, which has the same size.
func TestRanksOpenOneVersionOfAFile(t *testing.T) {
	name := fileOf(t, []byte{0})
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		for range testenv.Pick(30, 300) {
			var replacer sync.WaitGroup
			if world.Rank() == 0 {
				replacer.Go(func() {
					for version := range byte(5) {
						assert.NoError(t, errors.Join(os.WriteFile(name+".new", []byte{version}, 0o600), os.Rename(name+".new", name)))
					}
				})
			}
			f, err := mpiio.Open(world, name)
			replacer.Wait()
			require.NoError(t, err)
			version := []byte{0}
			require.NoError(t, errors.Join(errorOf(f.ReadAt(version, 0)), f.Close()))
			versions, err := mpigob.Allgather(world, version[0])
			require.NoError(t, err)
			require.Equal(t, bytes.Repeat(version, 4), versions)
		}
	})
}

// cutter is memory that shortens a file once it has been given the first part of the stream.
type cutter struct {
	mpi.Buffer
	cut func()
}

func (cutter) Bytes() ([]byte, bool) { return nil, false }

func (c cutter) UnpackAt(src []byte, offset int) int {
	c.cut()
	return c.Buffer.UnpackAt(src, offset)
}

// A mapping shows zeros in the rest of the page in which the file now ends, and faults beyond it.
func TestFileShrinksDuringARead(t *testing.T) {
	const size = 8 << 20
	ones, got := bytes.Repeat([]byte{1}, size), make([]byte, size/2)
	_, layout := dealtBytes(0, 2, 8, 0)
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		name := fileOf(t, ones)
		memory := cutter{mpi.Slice(got), func() { require.NoError(t, os.Truncate(name, size-100)) }}
		_, err := (*file.File)(open(t, world, name, os.O_RDONLY)).Read("ReadView", memory, 0, layout)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)

		for range testenv.Pick(2, 20) {
			name := fileOf(t, ones)
			f := open(t, world, name, os.O_RDONLY)
			var other sync.WaitGroup
			other.Go(func() { assert.NoError(t, os.Truncate(name, 0)) })
			n, err := f.ReadView(mpi.Slice(got), 0, layout)
			other.Wait()
			if n < len(got) && !errors.Is(err, io.EOF) {
				requireError(t, err, io.ErrUnexpectedEOF, "has shrunk")
			}
			require.Equal(t, n, bytes.Count(got[:n], ones[:1]))
		}
	})
}

func TestCloseDuringCalls(t *testing.T) {
	name := fileOf(t, bytes.Repeat([]byte("a\n"), 500))
	data := bytes.Repeat([]byte("b\n"), 200)
	_, layout := dealtBytes(0, 2, 8, 0)
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		f, err := mpiio.OpenFile(world, name, os.O_RDWR, 0)
		require.NoError(t, err)
		var started, callers sync.WaitGroup
		for _, call := range []func() error{
			func() error { return f.WriteView(mpi.Slice(data), 0, layout) },
			func() error { return f.WriteViewAll(mpi.Slice(data), 8, layout) },
			func() error { return errorOf(f.ReadViewAll(mpi.Slice(make([]byte, 400)), 0, layout)) },
			func() error { return errorOf(linesOf(f)) },
		} {
			started.Add(1)
			callers.Go(func() {
				err := call()
				assert.NoError(t, err)
				for started.Done(); err == nil; {
					err = call()
				}
				assert.True(t, errors.Is(err, fs.ErrClosed) || errors.Is(err, mpi.ErrClosed), err)
			})
		}
		started.Wait()
		require.NoError(t, f.Close())
		callers.Wait()
	})
}
