package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/job"
)

// A Derivation is one rank's part in making communicators from one that exists. Each rank takes a context of its
// own, and all exchange split records, so ranks need not agree on an id and any number of derivations can run at once.
type Derivation struct {
	Kind       coll.Kind // It names the user's call.
	Color, Key int       // The ranks of a color make a communicator, ordered by key and then as before. Undefined joins none.
	Terms      string    // It is as in an [agreement.Vote].
	Failure    error     // It is as in an [agreement.Vote].

	check func(*coll.Comm) error // If set, it runs once the ranks have agreed, and gives all the same result.
}

type splitRecord struct{ Color, Key, Context int }

// Derive is collective, and fails on all ranks or on none. It returns nil for the color Undefined.
func (c *Comm) Derive(d Derivation) (derived *Comm, err error) {
	c, name := c.orNull(), d.Kind.String()
	if d.Color < 0 && d.Color != Undefined {
		d.Failure = fmt.Errorf("%w: color %d is negative; Undefined joins nothing", ErrArg, d.Color)
	}
	err = c.do(d.Kind, name, func(parent *coll.Comm) (err error) {
		derived, err = c.session.split(name, parent, c.local, d)
		return err
	})
	return derived, c.CallError(name, err)
}

// SplitShared derives a communicator of c's ranks on this node.
func (c *Comm) SplitShared() (*Comm, error) {
	d := Derivation{Kind: kindSplitShared}
	if env := c.orNull().session.env; env != nil {
		d.Color = env.Node(env.Rank())
	}
	return c.Derive(d)
}

// CreateGraph derives a communicator of the same ranks, if they agree about who sends to whom.
func (c *Comm) CreateGraph(sources, dests []int) (*Comm, error) {
	c = c.orNull()
	var edges uint64
	d := Derivation{Kind: kindCreateGraph, check: func(c *coll.Comm) error { return checkEdges(c, edges) }}
	for i, rank := range slices.Concat(sources, dests) {
		switch {
		case rank == ProcNull:
		case !c.local.has(rank):
			d.Failure = c.CheckMember(rank)
		case i < len(sources):
			edges += hashEdge(rank, c.rank)
		default:
			edges -= hashEdge(c.rank, rank)
		}
	}
	return c.Derive(d)
}

// checkEdges is given the hashes of the edges that come in, less those of the edges that go out. They add up to 0 over all ranks.
func checkEdges(c *coll.Comm, edges uint64) error {
	all := make([]uint64, c.Size())
	err := cmp.Or(c.Allgather(datatype.Slice(all), datatype.Ptr(&edges)), c.Err())
	var sum uint64
	for _, each := range all {
		sum += each
	}
	if err == nil && sum != 0 {
		return fmt.Errorf("%w about the edges: a rank must be among the sources of each of its dests, as often as it lists that dest", job.ErrMismatch)
	}
	return err
}

// hashEdge gives the same value in every process.
func hashEdge(from, to int) (h uint64) {
	for _, rank := range []int{from, to} {
		h = (h ^ uint64(rank) + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
		h ^= h >> 31
	}
	return h
}

// Create derives a communicator whose rank i is ranks[i] of c. Only those ranks take part, outside the order of
// c's collectives, and any other gets nil. The tag keeps calls apart that run at the same time.
func (c *Comm) Create(ranks []int, tag int) (created *Comm, err error) {
	c = c.orNull()
	d := Derivation{Terms: fmt.Sprint("lists the ranks ", ranks)}
	if err = c.checkGroup(ranks, tag); err == nil && slices.Contains(ranks, c.rank) {
		err = c.explain(c.queue.CreateGroup("Create", slices.Clone(ranks), tag, func(members *coll.Comm) (err error) {
			if recorder := c.session.recorder; recorder != nil { // The queue's monitors do not see this call.
				defer recorder.Begin("Create")()
			}
			created, err = c.session.split("Create", members, c.local.include(ranks), d)
			return err
		}))
	}
	return created, c.CallError("Create", err)
}

func (c *Comm) checkGroup(ranks []int, tag int) error {
	if err := cmp.Or(c.checkUsable(), c.checkTag(tag)); err != nil {
		return err
	}
	seen := make(map[int]bool, min(len(ranks), c.local.size()))
	for _, rank := range ranks {
		if err := c.CheckMember(rank); err != nil {
			return err
		}
		if seen[rank] {
			return fmt.Errorf("%w: %d is listed twice", ErrRank, rank)
		}
		seen[rank] = true
	}
	return nil
}

// split carries out a derivation, for the call origin, among the ranks of parent, which are those of group.
func (s *Session) split(origin string, parent *coll.Comm, group Group, d Derivation) (*Comm, error) {
	records := make([]splitRecord, group.size())
	mine, values := &records[parent.Rank()], datatype.Slice(records)
	mine.Color, mine.Key = d.Color, d.Key
	state, err := s.newContext()
	if err == nil {
		mine.Context = int(state.Context.ID())
	}
	vote := agreement.Vote{Failure: cmp.Or(d.Failure, err), Terms: d.Terms, Value: values.Sub(parent.Rank(), 1), Values: values}
	err = cmp.Or(vote.Failure, agreement.Reach(parent, vote))
	if err == nil && d.check != nil {
		err = d.check(parent)
	}
	if err != nil || d.Color == Undefined {
		s.freeContext(state)
		return nil, err
	}

	members := make([]int, 0, len(records))
	for rank, record := range records {
		if record.Color == d.Color {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(records[a].Key, records[b].Key) })
	ids := make([]uint32, len(members))
	for i, rank := range members {
		ids[i] = uint32(records[rank].Context)
	}
	return s.newComm(origin, state, group.include(members), slices.Index(members, parent.Rank()), ids), nil
}
