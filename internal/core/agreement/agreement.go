// Package agreement is how ranks make sure that a collective step succeeds on all of them or fails on all.
//
// It takes one Allgather of a short record, which can carry a value of the caller's too. Texts travel only
// once it is known that the step fails.
package agreement

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// A Vote is one rank's part in an agreement.
type Vote struct {
	// Failure says why this rank cannot go on. Had it returned at once, the others would wait for ever.
	Failure error
	// Terms say what this rank is about to do, as in "allocates 10 of int". All ranks must do the same.
	Terms string
	// Key, if set, is compared in place of the Terms, where ranks may word the same thing differently.
	Key string
	// Noun is what errors call a rank. It is "rank" if empty.
	Noun string
	// Value has the same size on all ranks. If they agree, Values receives each rank's in turn.
	Value, Values datatype.Buffer
}

// A Failed is the error of an agreement in which some ranks have brought a Failure. It is a job.ErrMismatch.
type Failed struct {
	Rank int    // It is the lowest of those ranks.
	Text string // It is the text of that rank's Failure.

	noun string
}

// Error names the rank and its cause.
func (f *Failed) Error() string {
	return fmt.Sprintf("%v: the call has failed on %s %d: %s", job.ErrMismatch, f.noun, f.Rank, f.Text)
}

// Unwrap returns job.ErrMismatch.
func (*Failed) Unwrap() error { return job.ErrMismatch }

// A record is 7 bytes of the hash of the terms, a byte that is 1 for a failure, and the value. A Split's
// record thus fits in one cache line of coll/sm.
const (
	failedAt = 7
	valueAt  = 8
)

// maxText is where a text is cut short.
const maxText = 2 << 10

// Reach is collective. Unless a transfer fails, it returns the same on all ranks: a *Failed if any has a Failure,
// a job.ErrMismatch that quotes two ranks if their terms differ, and otherwise nil.
func Reach(c *coll.Comm, v Vote) error {
	hash := fnv.New64a()
	hash.Write([]byte(cmp.Or(v.Key, v.Terms)))
	size := valueAt + v.Value.Size()
	all := make([]byte, c.Size()*size)
	record := func(rank int) []byte { return all[rank*size:][:size] }
	mine := record(c.Rank())
	binary.LittleEndian.PutUint64(mine, hash.Sum64()>>8)
	v.Value.PackAt(mine[valueAt:], 0)
	var cause string
	if v.Failure != nil {
		mine[failedAt], cause = 1, v.Failure.Error()
	}
	if err := cmp.Or(c.Allgather(datatype.Slice(all), datatype.Slice(mine)), c.Err()); err != nil {
		return err
	}

	noun := cmp.Or(v.Noun, "rank")
	for rank := range c.Size() {
		if record(rank)[failedAt] != 0 {
			failed := &Failed{Rank: rank, Text: textOf(c, rank, cause), noun: noun}
			return cmp.Or[error](c.Err(), failed)
		}
	}
	for rank := range c.Size() {
		if !bytes.HasPrefix(record(rank), all[:failedAt]) {
			first, other := textOf(c, 0, v.Terms), textOf(c, rank, v.Terms)
			return cmp.Or(c.Err(), fmt.Errorf("%w: %s 0 %s, but %[2]s %[4]d %s", job.ErrMismatch, noun, first, rank, other))
		}
	}
	for rank := range c.Size() {
		v.Values.UnpackAt(record(rank)[valueAt:], rank*v.Value.Size())
	}
	return nil
}

// textOf returns the root's text on all ranks. An error stays in c.
func textOf(c *coll.Comm, root int, text string) string {
	padded := make([]byte, maxText)
	copy(padded, text)
	if err := c.Bcast(datatype.Slice(padded), root); err != nil {
		c.Fail(err)
	}
	return string(bytes.TrimRight(padded, "\x00"))
}
