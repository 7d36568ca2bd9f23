package core

import (
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// This file has the collectives whose receivers do not know the lengths. Each confirms its terms, moves the
// counts, and then moves the data.

var (
	kindBcastSlice      = coll.NewKind("BcastSlice")
	kindGatherSlices    = coll.NewKind("GatherSlices")
	kindScatterSlices   = coll.NewKind("ScatterSlices")
	kindAllgatherSlices = coll.NewKind("AllgatherSlices")
	kindAlltoallSlices  = coll.NewKind("AlltoallSlices")
)

// A Sink is a language's place for the parts that a rank receives. What a rank sends has the same elements.
type Sink struct {
	Element datatype.Buffer                       // It is one element.
	Make    func(from, count int) datatype.Buffer // It returns new memory for a rank's part.
}

// makeAll returns room for each rank's part.
func (s Sink) makeAll(counts []int) (parts []datatype.Buffer) {
	for from, count := range counts {
		parts = append(parts, s.Make(from, count))
	}
	return parts
}

func countsOf(parts []datatype.Buffer) []int {
	counts := make([]int, len(parts))
	for i, part := range parts {
		counts[i] = part.Count()
	}
	return counts
}

// BcastPart gives each rank a copy of the root's src.
func (c *Comm) BcastPart(dst Sink, src datatype.Buffer, root int) error {
	return c.doOnTerms(terms{kind: kindBcastSlice, element: dst.Element, rooted: true, root: root}, func(all *coll.Comm) error {
		count := src.Count()
		if err := all.Bcast(datatype.Ptr(&count), root); err != nil {
			return err
		}
		part := dst.Make(root, count)
		if all.Rank() == root {
			all.Copy(part, src)
		}
		return all.Bcast(part, root)
	})
}

// GatherParts gives the root each rank's src.
func (c *Comm) GatherParts(dst Sink, src datatype.Buffer, root int) error {
	return c.doOnTerms(terms{kind: kindGatherSlices, element: dst.Element, rooted: true, root: root}, func(all *coll.Comm) error {
		var counts []int
		if all.Rank() == root {
			counts = make([]int, all.Size())
		}
		if err := all.Gather(datatype.Slice(counts), datatype.Ptr(new(src.Count())), root); err != nil {
			return err
		}
		return all.Gatherv(dst.makeAll(counts), src, root)
	})
}

// ScatterParts gives rank i the root's src[i].
func (c *Comm) ScatterParts(dst Sink, src []datatype.Buffer, root int) error {
	t := terms{kind: kindScatterSlices, element: dst.Element, rooted: true, root: root}
	if c.Rank() == root {
		t.failure = c.checkPartCount(src)
	} else {
		src = nil
	}
	return c.doOnTerms(t, func(all *coll.Comm) error {
		var count int
		if err := all.Scatter(datatype.Ptr(&count), datatype.Slice(countsOf(src)), root); err != nil {
			return err
		}
		return all.Scatterv(dst.Make(root, count), src, root)
	})
}

// AllgatherParts gives each rank every rank's src.
func (c *Comm) AllgatherParts(dst Sink, src datatype.Buffer) error {
	return c.doOnTerms(terms{kind: kindAllgatherSlices, element: dst.Element}, func(all *coll.Comm) error {
		counts := make([]int, all.Size())
		if err := all.Allgather(datatype.Slice(counts), datatype.Ptr(new(src.Count()))); err != nil {
			return err
		}
		return all.Allgatherv(dst.makeAll(counts), src)
	})
}

// AlltoallParts gives rank i every rank's src[i].
func (c *Comm) AlltoallParts(dst Sink, src []datatype.Buffer) error {
	return c.doOnTerms(terms{kind: kindAlltoallSlices, element: dst.Element, failure: c.checkPartCount(src)}, func(all *coll.Comm) error {
		counts := make([]int, all.Size())
		if err := all.Alltoall(datatype.Slice(counts), datatype.Slice(countsOf(src))); err != nil {
			return err
		}
		return all.Alltoallv(dst.makeAll(counts), src)
	})
}

func (c *Comm) checkPartCount(parts []datatype.Buffer) error {
	if len(parts) != c.Size() {
		return fmt.Errorf("%w: there are %d parts for %d ranks; give one for each, which may be empty", datatype.ErrInvalid, len(parts), c.Size())
	}
	return nil
}
