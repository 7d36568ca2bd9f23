// Package agreement is how ranks make sure that a collective step succeeds on all of them or fails on all.
//
// Reach takes one Allgather of a short record, which can carry a value of the caller's too, and Confirm takes
// one Allreduce. Texts travel only once it is known that the step fails.
package agreement

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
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
		mine[failedAt], cause = 1, fmt.Sprint(v.Failure) // Unlike Error, this takes a nil pointer.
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

var bitOr, _ = op.BitOr.For(datatype.Of[uint64]())

// Confirm is Reach for a step that must be cheap on many ranks. If all have the same key and none has a
// failure, it allocates nothing, and its messages do not grow with the ranks. Only otherwise does it call terms.
func Confirm(c *coll.Comm, failure error, key uint64, terms func() string) error {
	// After the reduction, the two words have a bit in common unless all ranks have brought one key.
	ones, zeros := key, ^key
	if failure != nil {
		ones, zeros = 1, 1
	}
	words := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(c.Scratch(16)[:0], ones), zeros)
	if err := c.Allreduce(words, words, bitOr); err != nil || binary.NativeEndian.Uint64(words)&binary.NativeEndian.Uint64(words[8:]) == 0 {
		return err
	}
	return Reach(c, Vote{Failure: failure, Terms: terms(), Key: strconv.FormatUint(key, 16)})
}

// textOf returns the root's text on all ranks. An error stays in c.
func textOf(c *coll.Comm, root int, text string) string {
	length := len(text)
	if c.Bcast(datatype.Ptr(&length), root) != nil {
		return ""
	}
	room := make([]byte, length)
	copy(room, text)
	_ = c.Bcast(datatype.Slice(room), root)
	return string(room)
}
