package file

import (
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/job"
)

// A File is open on all ranks of a communicator. Every call on a nil or zero File fails, but Close.
type File struct {
	comm       *core.Comm // It is the file's own.
	os         *os.File
	name       string
	temporary  string // If Replace has made the file, this is its name until it takes the other.
	flag       int
	openSize   int64       // It is the size that rank 0 saw when it opened the file.
	maps       atomic.Bool // Reads may go through a mapping.
	overwrites bool        // Writes may too, as other ranks of the node may be writing.
	closed     atomic.Bool
	ended      atomic.Pointer[error] // A rank has left with this error, so no collective can run any more.
	oneNode    bool                  // All ranks are on it.
	stripes    stripes

	// These belong to the collective that is running.
	ballot  ballot
	ballots []ballot
}

var (
	errNilFile = fmt.Errorf("%w: the file is nil, or has not been opened", core.ErrArg)
	errClosed  = fmt.Errorf("%w: %w", job.ErrClosed, fs.ErrClosed)
)

func (f *File) usable() error {
	switch {
	case f == nil || f.comm == nil:
		return errNilFile
	case f.closed.Load():
		return errClosed
	}
	return nil
}

// Comm returns the file's communicator, or nil. A collective on it must directly follow an Agree that has succeeded.
func (f *File) Comm() *core.Comm {
	if f == nil {
		return nil
	}
	return f.comm
}

// CallError gives the error of a call its final form. It returns nil for nil.
func (f *File) CallError(call string, cause error) error { return f.Comm().CallError(call, cause) }

// Name returns the name that the file was opened by.
func (f *File) Name() string { return f.name }

// collective runs steps, which must begin with a vote, as the user's call.
func (f *File) collective(call string, steps func(*coll.Comm) error) error {
	if err := f.usable(); err != nil {
		return err
	}
	if ended := f.ended.Load(); ended != nil {
		return *ended
	}
	return f.comm.Do(call, steps)
}

// Agree is collective, and fails on all ranks if any has a failure, or if their terms differ.
func (f *File) Agree(call, terms string, failure error) error {
	return f.collective(call, func(c *coll.Comm) error {
		_, err := f.vote(c, vote{terms: terms, failure: failure})
		return err
	})
}

// Size returns the file's length in bytes.
func (f *File) Size() (int64, error) {
	if err := f.usable(); err != nil {
		return 0, err
	}
	info, err := f.os.Stat()
	if err != nil {
		return 0, f.locate(err)
	}
	return info.Size(), nil
}

// CommonSize is Size for ranks that share out the file without a word. Even if another program makes it grow,
// a file that is only open for reading has the same on all ranks: its size when it was opened.
func (f *File) CommonSize() (int64, error) {
	if f.usable() == nil && !writes(f.flag) {
		return f.openSize, nil
	}
	return f.Size()
}

// Truncate is collective, and sets the file's length.
func (f *File) Truncate(call string, size int64) error {
	return f.collective(call, func(c *coll.Comm) error {
		v := vote{terms: fmt.Sprintf("calls %s with a size of %d", call, size), failure: f.permits(writing)}
		if size < 0 {
			v.failure = fmt.Errorf("%w: the size %d is negative", core.ErrArg, size)
		}
		if _, err := f.vote(c, v); err != nil {
			return err
		}
		return f.truncate(c, size)
	})
}

// truncate acts once on each node, so that none goes on with a size that it has cached.
func (f *File) truncate(c *coll.Comm, size int64) error {
	var err error
	if leadsNode(c) {
		err = f.os.Truncate(size)
	}
	return f.agree(c, err)
}

func leadsNode(c *coll.Comm) bool {
	env := c.Env()
	for _, process := range c.WorldRanks()[:c.Rank()] {
		if env.Node(process) == env.Node(env.Rank()) {
			return false
		}
	}
	return true
}

// Sync is collective, and returns once all that any rank has written is on the disk.
func (f *File) Sync(call string) error {
	return f.collective(call, func(c *coll.Comm) error {
		_, err := f.vote(c, vote{terms: "calls " + call, failure: f.os.Sync()})
		return err
	})
}

// Close waits for no other rank. It leaves a file that Replace has made to Replace.
func (f *File) Close() error {
	if f.Comm() == nil || f.temporary != "" {
		return nil
	}
	return f.release()
}

func (f *File) release() error {
	if f.closed.Swap(true) {
		return errClosed
	}
	f.comm.Release()
	if f.os == nil {
		return nil
	}
	return f.locate(f.os.Close())
}
