package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/job"
)

// A vote is one rank's part in a step that succeeds on all ranks or on none.
type vote struct {
	terms   string // All ranks must have the same, as in an [agreement.Vote].
	failure error
	last    bool // This rank makes no further call on the file.
	values  values
}

// values are what a rank tells the others in a vote. Their meaning is the step's.
type values [5]int

// A ballot is a vote as it travels. Unlike an agreement's record, it says what class a failure has.
type ballot struct {
	Terms        uint32
	Errno        uint16
	Classes      uint16 // It has a bit for each of classes.
	Failed, Last bool
	_            [6]byte // Without gaps, a slice of ballots is sent as it is.
	Values       values
}

// classes are the errors that errors.Is finds on all ranks if it does on the one that has failed, besides the system's.
var classes = []error{
	core.ErrArg, datatype.ErrInvalid, job.ErrMismatch, job.ErrClosed, context.Canceled, context.DeadlineExceeded,
	fs.ErrInvalid, fs.ErrPermission, fs.ErrExist, fs.ErrNotExist, fs.ErrClosed, io.ErrUnexpectedEOF, errReplaced,
}

// A sharedError has the same text on all ranks.
type sharedError struct {
	text   string
	causes []error
}

func (e *sharedError) Error() string   { return e.text }
func (e *sharedError) Unwrap() []error { return e.causes }

// vote returns all ranks' ballots, which are valid until the next vote. If ranks have failed, all get the lowest one's error.
func (f *File) vote(c *coll.Comm, v vote) ([]ballot, error) {
	mine := ballot{Terms: crc32.ChecksumIEEE([]byte(v.terms)), Last: v.last, Values: v.values}
	if v.failure != nil {
		v.failure = f.locate(v.failure)
		mine.describe(v.failure)
	}
	f.ballot = mine
	if err := cmp.Or(c.Allgather(datatype.Slice(f.ballots), datatype.Ptr(&f.ballot)), c.Err()); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(f.ballots, func(b ballot) bool { return b.Failed || b.Terms != mine.Terms }) {
		return f.ballots, nil
	}
	err := agreement.Reach(c, agreement.Vote{Failure: v.failure, Terms: v.terms})
	if failed, ok := errors.AsType[*agreement.Failed](err); ok {
		err = &sharedError{failed.Text, f.ballots[failed.Rank].causes(v.failure)}
	}
	if slices.ContainsFunc(f.ballots, func(b ballot) bool { return b.Last }) {
		f.ended.Store(new(err))
	}
	return nil, err
}

// agree is a vote with nothing but a failure, or nil.
func (f *File) agree(c *coll.Comm, failure error) error {
	_, err := f.vote(c, vote{failure: failure})
	return err
}

func (b *ballot) describe(failure error) {
	errno, _ := errors.AsType[syscall.Errno](failure)
	b.Failed, b.Errno = true, uint16(errno)
	for i, class := range classes {
		if errors.Is(failure, class) {
			b.Classes |= 1 << i
		}
	}
}

// causes returns what the error of b's rank wraps, and own, unless that is nil.
func (b *ballot) causes(own error) (causes []error) {
	if b.Errno != 0 {
		causes = append(causes, syscall.Errno(b.Errno))
	}
	for i, class := range classes {
		if b.Classes&(1<<i) != 0 {
			causes = append(causes, class)
		}
	}
	if own != nil {
		causes = append(causes, own)
	}
	return causes
}

// A locatedError says on which rank and host it has arisen.
type locatedError struct {
	error
	rank int
	host string
}

func (e *locatedError) Unwrap() error { return e.error }
func (e *locatedError) Error() string {
	return fmt.Sprintf("%v (on rank %d, host %s)", e.error, e.rank, e.host)
}

// locate adds the rank and the host to an error that lacks them. It returns nil for nil.
func (f *File) locate(err error) error {
	_, located := errors.AsType[*locatedError](err)
	if _, shared := errors.AsType[*sharedError](err); err == nil || located || shared {
		return err
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok && f.temporary != "" && path.Path == f.temporary {
		path.Path = f.name
	}
	env, _ := f.comm.Job()
	return &locatedError{err, f.comm.Rank(), env.Host(env.Rank())}
}
