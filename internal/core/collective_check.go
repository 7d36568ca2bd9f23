package core

import (
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// checkCollective returns what is wrong with a call's arguments, as far as one rank can tell. It clears
// those that this rank does not use, and binds the operation to the elements.
func (c *Comm) checkCollective(call *coll.Call) error {
	if !c.local.has(call.Root) {
		return fmt.Errorf("%w: root %s", ErrRank, c.notAmong(call.Root))
	}
	isRoot := c.rank == call.Root
	switch kind := call.Kind; {
	case kind == coll.Barrier:
		return nil
	case kind == coll.NeighborAlltoallv:
		sources, dests := neighbors(call)
		return cmp.Or(sources.checkList("dst", call.Dsts), dests.checkList("src", call.Srcs))
	case kind == coll.Bcast:
		return call.Dst.Err()
	case !isRoot && (kind == coll.Gather || kind == coll.Gatherv):
		call.Dst, call.Dsts = datatype.Buffer{}, nil
		return call.Src.Err()
	case !isRoot && (kind == coll.Scatter || kind == coll.Scatterv):
		call.Src, call.Srcs = datatype.Buffer{}, nil
		return call.Dst.Err()
	case !isRoot && kind == coll.Reduce, c.rank == 0 && kind == coll.Exscan:
		call.Dst = datatype.Buffer{}
		return bindOp(call)
	}

	if err := call.Dst.Err(); err != nil {
		return fmt.Errorf("dst: %w", err)
	}
	if err := call.Src.Err(); err != nil {
		return fmt.Errorf("src: %w", err)
	}
	switch call.Kind {
	case coll.NeighborAllgather:
		sources, _ := neighbors(call)
		return sources.checkDivides("dst", call.Dst)
	case coll.NeighborAlltoall:
		sources, dests := neighbors(call)
		return cmp.Or(sources.checkDivides("dst", call.Dst), dests.checkDivides("src", call.Src))
	case coll.Gather, coll.Allgather:
		return c.checkBlocks("dst", call.Dst, "src", call.Src)
	case coll.Scatter:
		return c.checkBlocks("src", call.Src, "dst", call.Dst)
	case coll.Gatherv, coll.Allgatherv:
		return c.checkParts("dst", call.Dsts, "src", call.Src)
	case coll.Scatterv:
		return c.checkParts("src", call.Srcs, "dst", call.Dst)
	case coll.Alltoall:
		return c.checkAlltoall(call.Dst, call.Src)
	case coll.Alltoallv:
		return c.checkAlltoallv(call.Dsts, call.Srcs)
	case coll.ReduceScatter:
		return c.checkReduceScatter(call)
	}
	if err := bindOp(call); err != nil {
		return err
	}
	return checkResult(call.Dst, call.Src)
}

func bindOp(call *coll.Call) (err error) {
	if err := call.Src.Err(); err != nil {
		return err
	}
	call.Kernel, err = call.Op.For(call.Src.Type())
	return err
}

// checkResult checks that dst can take what a reduction makes of src.
func checkResult(dst, src datatype.Buffer) error {
	if dst.Size() != src.Size() {
		return fmt.Errorf("%w: dst has %d bytes for a result of %d", datatype.ErrInvalid, dst.Size(), src.Size())
	}
	if dst.Type() != src.Type() && dst.Size() > 0 && dst.Signature() != src.Signature() {
		return fmt.Errorf("%w: dst has elements of %v for a result of %v", datatype.ErrInvalid, dst.Type(), src.Type())
	}
	return nil
}

// peers counts those who each get a block of a buffer.
type peers struct {
	n    int
	noun string
}

func (c *Comm) ranks() peers { return peers{c.local.size(), "ranks"} }

func neighbors(call *coll.Call) (sources, dests peers) {
	return peers{len(call.Topology.Sources), "neighbours"}, peers{len(call.Topology.Dests), "neighbours"}
}

func (p peers) checkDivides(name string, b datatype.Buffer) error {
	if p.n > 0 && b.Count()%p.n != 0 {
		return fmt.Errorf("%w: the %d elements of %s do not divide among %d %s; it needs an equal block for each", datatype.ErrInvalid, b.Count(), name, p.n, p.noun)
	}
	return nil
}

func (p peers) checkList(name string, parts []datatype.Buffer) error {
	if len(parts) != p.n {
		return fmt.Errorf("%w: %s has %d Buffers for %d %s", datatype.ErrInvalid, name, len(parts), p.n, p.noun)
	}
	for i, part := range parts {
		if err := part.Err(); err != nil {
			return fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	return nil
}

// checkBlocks checks that whole has a block of part's size for each rank.
func (c *Comm) checkBlocks(wholeName string, whole datatype.Buffer, partName string, part datatype.Buffer) error {
	if n := c.local.size(); whole.Count() == n*part.Count() && whole.Size() == n*part.Size() { // This spares two divisions.
		return nil
	}
	if err := c.ranks().checkDivides(wholeName, whole); err != nil {
		return err
	}
	if block := whole.Size() / c.local.size(); block != part.Size() {
		return fmt.Errorf("%w: %s has %d bytes for each of %d ranks, but %s has %d; make %[2]s Size() times as long as %[5]s",
			datatype.ErrInvalid, wholeName, block, c.local.size(), partName, part.Size())
	}
	return nil
}

// checkParts checks that there is a part for each rank, and that this rank's has the size of own.
func (c *Comm) checkParts(partsName string, parts []datatype.Buffer, ownName string, own datatype.Buffer) error {
	if err := c.ranks().checkList(partsName, parts); err != nil {
		return err
	}
	if size := parts[c.rank].Size(); size != own.Size() {
		return fmt.Errorf("%w: this rank's part, %s[%d], has %d bytes, but %s has %d", datatype.ErrInvalid, partsName, c.rank, size, ownName, own.Size())
	}
	return nil
}

func (c *Comm) checkAlltoall(dst, src datatype.Buffer) error {
	err := cmp.Or(c.ranks().checkDivides("dst", dst), c.ranks().checkDivides("src", src))
	if err == nil && dst.Size() != src.Size() {
		return fmt.Errorf("%w: dst has %d bytes, but src has %d", datatype.ErrInvalid, dst.Size(), src.Size())
	}
	return err
}

func (c *Comm) checkAlltoallv(dst, src []datatype.Buffer) error {
	if err := c.ranks().checkList("src", src); err != nil {
		return err
	}
	return c.checkParts("dst", dst, "its part of src", src[c.rank])
}

func (c *Comm) checkReduceScatter(call *coll.Call) error {
	if err := bindOp(call); err != nil {
		return err
	}
	src := call.Src
	if call.Counts == nil {
		if err := c.ranks().checkDivides("src", src); err != nil {
			return err
		}
		return checkResult(call.Dst, src.Sub(0, src.Count()/c.local.size()))
	}
	if len(call.Counts) != c.local.size() {
		return fmt.Errorf("%w: there are %d counts for %d ranks", ErrArg, len(call.Counts), c.local.size())
	}
	left := src.Count()
	for i, count := range call.Counts {
		if count < 0 {
			return fmt.Errorf("%w: counts[%d] is %d", ErrArg, i, count)
		}
		if count > left {
			return fmt.Errorf("%w: counts[%d] is %d, but only %d of the %d elements of src are left", datatype.ErrInvalid, i, count, left, src.Count())
		}
		left -= count
	}
	if left > 0 {
		return fmt.Errorf("%w: the counts add up to %d, but src has %d elements", datatype.ErrInvalid, src.Count()-left, src.Count())
	}
	return checkResult(call.Dst, src.Sub(0, call.Counts[c.rank]))
}
