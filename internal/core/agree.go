package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/op"
)

var (
	kindAgree       = coll.NewKind("Agree")
	kindBcastValue  = coll.NewKind("BcastValue")
	kindExscanValue = coll.NewKind("ExscanValue")
)

// AgreeOn returns nil on all ranks if all bring nil. Otherwise the error quotes the lowest rank that has
// failed, and wraps this rank's own failure.
func (c *Comm) AgreeOn(failure error) error {
	name := kindAgree.String()
	err := c.orNull().do(kindAgree, name, func(all *coll.Comm) error {
		return agreement.Confirm(all, failure, 0, kindAgree.String)
	})
	switch failed, ok := errors.AsType[*agreement.Failed](err); {
	case ok && failure != nil && failed.Text == fmt.Sprint(failure): // The launcher shows equal texts once.
		return c.CallError(name, fmt.Errorf("rank %d has failed: %w", failed.Rank, failure))
	case ok:
		err = fmt.Errorf("rank %d has failed: %s", failed.Rank, failed.Text)
	}
	if failure != nil {
		err = fmt.Errorf("%w; this rank has failed too: %w", err, failure)
	}
	return c.CallError(name, err)
}

// terms are what the ranks of a call confirm before any data moves, so that a bad argument fails it on all of them.
type terms struct {
	kind    coll.Kind
	element datatype.Buffer // It is one element of the call's data.
	rooted  bool
	root    int
	op      op.Op
	failure error // It says what else is wrong on this rank.
}

// check returns what this rank alone can tell to be wrong.
func (t *terms) check(c *Comm) error {
	if t.rooted && !c.local.has(t.root) {
		return fmt.Errorf("%w: root %s", ErrRank, c.notAmong(t.root))
	}
	return cmp.Or(t.element.Err(), t.failure)
}

// confirm gives a rank that has a failure its own back.
func (t *terms) confirm(all *coll.Comm, failure error) error {
	code, _ := t.op.Code()
	arguments := uint64(code) + uint64(t.root)<<8
	const spread = 0x9e3779b97f4a7c15 // Signatures of basic kinds are small numbers too.
	return cmp.Or(failure, agreement.Confirm(all, failure, t.element.Signature()+arguments*spread, t.String))
}

func (t *terms) String() string {
	text := fmt.Sprintf("calls %v on %v", t.kind, t.element.Type())
	if t.rooted {
		text += fmt.Sprint(" with root ", t.root)
	}
	if t.op != (op.Op{}) {
		text += " by " + t.op.String()
	}
	return text
}

// doOnTerms runs f as one of c's collectives, once all ranks have confirmed the terms.
func (c *Comm) doOnTerms(t terms, f func(*coll.Comm) error) error {
	c, name := c.orNull(), t.kind.String()
	return c.CallError(name, c.do(t.kind, name, func(all *coll.Comm) error {
		if err := t.confirm(all, t.check(c)); err != nil {
			return err
		}
		return f(all)
	}))
}

// BcastValue is a Bcast of one element that fails on all ranks if any has a bad argument.
func (c *Comm) BcastValue(value datatype.Buffer, root int) error {
	return c.doOnTerms(terms{kind: kindBcastValue, element: value, rooted: true, root: root}, func(all *coll.Comm) error {
		return all.Bcast(value, root)
	})
}

// ExscanValue is such an Exscan, in place. It leaves rank 0's value alone.
func (c *Comm) ExscanValue(value datatype.Buffer, o op.Op) error {
	kernel, err := o.For(value.Type())
	return c.doOnTerms(terms{kind: kindExscanValue, element: value, op: o, failure: err}, func(all *coll.Comm) error {
		packed := all.Clone(value)
		if all.Rank() == 0 {
			return all.Exscan(nil, packed, kernel)
		}
		err := all.Exscan(packed, packed, kernel)
		all.Copy(value, datatype.Slice(packed))
		return err
	})
}
