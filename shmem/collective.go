package shmem

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/mpi"
)

// Broadcast copies the root's src to the start of dst on all PEs of the team, the root included. The
// root is numbered within the team, and src has the same length on all.
func Broadcast[T any](t *Team, dst, src Sym[T], root int) error {
	return t.run("Broadcast", func() error {
		to, from, err := operands(dst, src, src.length)
		if err != nil {
			return err
		}
		if root < 0 || root >= t.Size() {
			return badPE(root, t.Size())
		}
		if t.Me() != root {
			return t.comm.Bcast(mpi.Slice(to), root)
		}
		if err := t.comm.Bcast(mpi.Slice(from), root); err != nil {
			return err
		}
		cpu.CopyPreemptible(cast.Bytes(to), cast.Bytes(from))
		return nil
	})
}

// Collect joins the src of the team's PEs, in order, at the start of each dst, and returns the number of
// elements. The lengths of src may differ, and be 0. If any dst is too short, it fails on all PEs.
func Collect[T any](t *Team, dst, src Sym[T]) (total int, err error) {
	err = t.run("Collect", func() error {
		to, from, failure := operands(dst, src, 0)
		counts, sum, err := t.agreeOnCounts(lengths{len(from), cap(to)}, failure)
		switch {
		case err != nil:
		case slices.Min(counts) == slices.Max(counts): // Equal parts have faster algorithms.
			err = t.comm.Allgather(mpi.Slice(to[:sum]), mpi.Slice(from))
		default:
			err = t.comm.Allgatherv(mpi.Slice(to[:sum]).Split(counts...), mpi.Slice(from))
		}
		if err == nil {
			total = sum
		}
		return err
	})
	return total, err
}

// lengths counts the elements of one PE's operands.
type lengths struct{ Src, Dst int }

// agreeOnCounts returns the length of each PE's src, if every dst can take them all.
func (t *Team) agreeOnCounts(mine lengths, failure error) (counts []int, total int, err error) {
	all := make([]lengths, t.Size())
	if err := agree(t.comm, "Collect", agreement.Vote{Terms: "collects", Failure: failure, Value: mpi.Ptr(&mine), Values: mpi.Slice(all)}); err != nil {
		return nil, 0, err
	}
	for _, theirs := range all {
		counts, total = append(counts, theirs.Src), total+theirs.Src
	}
	if pe := slices.IndexFunc(all, func(theirs lengths) bool { return theirs.Dst < total }); pe >= 0 {
		return nil, 0, fmt.Errorf("%w: the dst of PE %d has %d elements for a result of %d", mpi.ErrBuffer, pe, all[pe].Dst, total)
	}
	return counts, total, nil
}

// Alltoall copies block j of the src of the team's PE i to block i of the dst of its PE j. A block has
// perPE elements, so both need at least perPE*t.Size().
func Alltoall[T any](t *Team, dst, src Sym[T], perPE int) error {
	return t.run("Alltoall", func() error {
		if err := src.check(0, 0); err != nil {
			return fmt.Errorf("src: %w", err)
		}
		if perPE < 0 {
			return fmt.Errorf("%w: perPE, %d, is negative", mpi.ErrArg, perPE)
		}
		if perPE > src.length/t.Size() {
			return fmt.Errorf("%w: src has %d elements, not %d for each of %d PEs", mpi.ErrBuffer, src.length, perPE, t.Size())
		}
		to, from, err := operands(dst, src, perPE*t.Size())
		if err != nil {
			return err
		}
		return t.comm.Alltoall(mpi.Slice(to), mpi.Slice(from[:len(to)]))
	})
}

// Reduce combines the src of the team's PEs, element by element, into the start of each dst. All get the
// same bits. op may come from mpi.NewOp.
func Reduce[T any](t *Team, dst, src Sym[T], op mpi.Op) error {
	return t.run("Reduce", func() error {
		to, from, err := operands(dst, src, src.length)
		if err != nil {
			return err
		}
		return t.comm.Allreduce(mpi.Slice(to), mpi.Slice(from), op)
	})
}

// operands returns this PE's first n elements of dst, with the rest as their capacity, and all of its src.
func operands[T any](dst, src Sym[T], n int) (to, from []T, err error) {
	to, from = dst.Local(), src.Local() // This comes before the checks, so that a Free meanwhile fails them.
	if err := src.check(0, 0); err != nil {
		return nil, nil, fmt.Errorf("src: %w", err)
	}
	if err := dst.check(0, n); err != nil {
		return nil, nil, fmt.Errorf("dst: %w", err)
	}
	return to[:n], from, nil
}
