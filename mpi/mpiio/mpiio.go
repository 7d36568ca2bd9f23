// Package mpiio lets all ranks of a communicator read and write one file.
//
// Opening is collective, and all ranks give the same name and flags. A collective call fails on all ranks or on none.
// Its error names the rank and the host that met the cause, and wraps the system's, so errors.Is(err, fs.ErrNotExist)
// holds on each. Only io.EOF is each rank's own.
//
// A view tiles a layout over the file from a byte offset, and the buffer's packed stream fills the layout's data
// bytes in order. A nil layout is contiguous. This deals records of 8 numbers to the ranks in turn:
//
//	dealt := datatype.Resized(0, 64*c.Size(), datatype.Of[[8]float64]())
//	err := f.WriteViewAll(mpi.Slice(records), int64(64*c.Rank()), dealt)
//
// [SaveArray] and [LoadArray] keep a distributed array in a file that NumPy opens, and that any number of ranks
// can load. [File.Lines] shares out a text file.
package mpiio

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/file"
	"github.com/starling-mpi/starling/mpi"
)

// A File is open on all ranks of a communicator. Its collective calls are apart from the communicator's, and all
// ranks make them in the same order.
type File file.File

func (f *File) core() *file.File { return (*file.File)(f) }

// Open opens a file for reading. All ranks call it.
func Open(c *mpi.Comm, name string) (*File, error) { return open(c, "Open", name, os.O_RDONLY, 0) }

// Create makes a file, or empties one that exists, and opens it for reading and writing. All ranks call it.
// [WriteFile] keeps the old file until the new one is whole.
func Create(c *mpi.Comm, name string) (*File, error) {
	return open(c, "Create", name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// OpenFile is [os.OpenFile] on all ranks. O_APPEND changes nothing, as [File.Append] works without it.
func OpenFile(c *mpi.Comm, name string, flag int, perm fs.FileMode) (*File, error) {
	return open(c, "OpenFile", name, flag, perm)
}

func open(c *mpi.Comm, call, name string, flag int, perm fs.FileMode) (*File, error) {
	f, err := file.Open((*core.Comm)(c), call, name, flag, perm)
	return (*File)(f), (*core.Comm)(c).CallError(call, err)
}

// WriteFile lets all ranks write a new file. It takes the name, whole and on disk, only if write returns nil
// on all of them. After any error, and after a crash at any moment, the name holds the old file or the new.
// Once write has failed on one rank, the others' collective calls on the file fail with that cause; c stays usable.
//
// The file is open for reading too, and WriteFile closes it. It keeps the old file's permissions, and a symbolic
// link to it stays one. Only a crash leaves the temporary file, .NAME.*.tmp, behind.
func WriteFile(c *mpi.Comm, name string, write func(*File) error) error {
	return (*core.Comm)(c).CallError("WriteFile", file.Replace((*core.Comm)(c), "WriteFile", name, func(f *file.File) error {
		if write == nil {
			return fmt.Errorf("%w: write is nil", mpi.ErrArg)
		}
		return write((*File)(f))
	}))
}

// ReadAt reads p from an offset, as an [io.ReaderAt] does. Each rank calls it by itself.
func (f *File) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.core().Read("ReadAt", mpi.Slice(p), off, nil)
	return n, f.readError("ReadAt", n < len(p), err)
}

// WriteAt writes p at an offset, as an [io.WriterAt] does. Each rank calls it by itself.
func (f *File) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.core().Write("WriteAt", mpi.Slice(p), off, nil)
	return n, f.core().CallError("WriteAt", err)
}

// ReadView fills dst from a view, and returns the bytes read. At the first byte that lies beyond the end of the file
// it stops with io.EOF, and leaves the rest of dst as it was. Each rank calls it by itself.
func (f *File) ReadView(dst mpi.Buffer, off int64, layout *datatype.Type) (int, error) {
	n, err := f.core().Read("ReadView", dst, off, layout)
	return n, f.readError("ReadView", n < dst.Size(), err)
}

// WriteView stores src in a view, and touches no other byte. Each rank calls it by itself. It takes a system call
// for each piece, so [File.WriteViewAll] is much faster where the ranks' views interleave.
func (f *File) WriteView(src mpi.Buffer, off int64, layout *datatype.Type) error {
	_, err := f.core().Write("WriteView", src, off, layout)
	return f.core().CallError("WriteView", err)
}

// ReadViewAll is [File.ReadView] as a collective. It returns once all ranks' data has been read.
func (f *File) ReadViewAll(dst mpi.Buffer, off int64, layout *datatype.Type) (int, error) {
	n, err := f.core().ReadAll("ReadViewAll", dst, off, layout)
	return n, f.readError("ReadViewAll", n < dst.Size(), err)
}

// WriteViewAll is [File.WriteView] as a collective. It returns once all ranks' data has been written. A byte that
// several ranks write gets the value of one of them.
func (f *File) WriteViewAll(src mpi.Buffer, off int64, layout *datatype.Type) error {
	return f.core().CallError("WriteViewAll", f.core().WriteAll("WriteViewAll", src, off, layout))
}

func (f *File) readError(call string, short bool, cause error) error {
	if cause == nil && short {
		return io.EOF
	}
	return f.core().CallError(call, cause)
}

// Append writes each rank's src at the end of the file, in rank order. It is collective. If it fails, the file keeps its old length.
func (f *File) Append(src mpi.Buffer) error {
	return f.core().CallError("Append", f.core().Append("Append", src))
}

// Truncate sets the file's length. It is collective, and all ranks give the same size.
func (f *File) Truncate(size int64) error {
	return f.core().CallError("Truncate", f.core().Truncate("Truncate", size))
}

// Sync returns once all that any rank has written is on the disk. It is collective.
func (f *File) Sync() error { return f.core().CallError("Sync", f.core().Sync("Sync")) }

// Size returns the file's length in bytes. Each rank calls it by itself.
func (f *File) Size() (int64, error) {
	size, err := f.core().Size()
	return size, f.core().CallError("Size", err)
}

// Close ends this rank's use of the file, and waits for nobody.
func (f *File) Close() error { return f.core().CallError("Close", f.core().Close()) }
