package mpi

import "github.com/starling-mpi/starling/internal/core"

// These are far from 0, so that a slip such as rank-1 on rank 0 is ErrRank.
const (
	// AnySource matches a message from any rank.
	AnySource = core.AnySource
	// AnyTag matches a message with any tag.
	AnyTag = core.AnyTag
	// ProcNull is a peer with whom sends and receives complete at once.
	ProcNull = core.ProcNull
	// Undefined is a Split color that joins nothing, and the rank of one that is not a member.
	Undefined = core.Undefined
)

// A Comm is a communicator: a group of ranks, and a space for their messages that no other
// communicator sees.
type Comm core.Comm

// core costs nothing, and methods that only call through it are inlined.
func (c *Comm) core() *core.Comm { return (*core.Comm)(c) }

func asComm(c *core.Comm, err error) (*Comm, error) { return (*Comm)(c), err }

// Rank returns this rank's number in the communicator, from 0.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.core().Size() }

// MaxTag returns the largest tag, which is at least 1<<23 - 1.
func (c *Comm) MaxTag() int { return c.core().MaxTag() }

// Abort ends the whole job and does not return. The launcher's exit status is code modulo 256, or 1
// if that is 0.
func (c *Comm) Abort(code int) { c.core().Abort(code) }

// Dup returns a communicator of the same ranks, whose messages and collectives are apart from c's.
// All ranks call it.
func (c *Comm) Dup() (*Comm, error) {
	return asComm(c.core().Derive(core.Derivation{Kind: core.KindDup}))
}

// Split returns a communicator of the ranks that give the same color, ordered by key and then by
// their rank in c. All ranks call it. A color is 0 or more, or Undefined, for which it returns nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	return asComm(c.core().Derive(core.Derivation{Kind: core.KindSplit, Color: color, Key: key}))
}

// SplitShared returns a communicator of c's ranks on this node, which can share memory. All ranks
// call it.
func (c *Comm) SplitShared() (*Comm, error) { return asComm(c.core().SplitShared()) }

// Create returns a communicator whose rank i is ranks[i] of c. Only those ranks need call it, and
// any other gets nil. Calls that may run at the same time need different tags, which have nothing to
// do with the tags of messages.
func (c *Comm) Create(ranks []int, tag int) (*Comm, error) {
	return asComm(c.core().Create(ranks, tag))
}

// Translate returns the rank in to of one of c's ranks, or Undefined if it is not a member of both.
// ProcNull stays as it is.
func (c *Comm) Translate(rank int, to *Comm) int { return c.core().Translate(rank, to.core()) }

// Free ends this rank's use of the communicator, without waiting for the others. Operations in
// flight still complete, and messages that no receive has been posted for are dropped. It also frees
// a communicator that has been revoked.
func (c *Comm) Free() error { return c.core().Free() }
