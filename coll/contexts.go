package coll

import "github.com/starling-mpi/starling/mca"

// A candidate is a context that may take a call.
type candidate struct {
	Context
	comm     *Comm // The context was made for it.
	kinds    kindSet
	module   int // This indexes the Set's modules.
	serial   bool
	borrowed bool // Another Comm frees the context.
	make     func(*Comm) Context
}

// candidatesOf lists the contexts that modules may make, with those that the user has asked for first.
func candidatesOf(modules []mca.Opened[Module]) []candidate {
	var claimed, others []candidate
	for i, m := range modules {
		_, concurrent := m.Module.(Concurrent)
		if o, ok := m.Module.(claimer); ok {
			claimed = append(claimed, candidate{module: i, serial: !concurrent, make: o.Claim})
		}
		others = append(others, candidate{module: i, serial: !concurrent, make: m.Module.NewContext})
	}
	return append(claimed, others...)
}

// makeContexts asks each component for its contexts. A communicator's serial ones are made with those of its
// queue's first operation, and its other Comms borrow them.
func (c *Comm) makeContexts() {
	switch q := c.queue; {
	case c.Size() == 1:
		c.addCandidate(candidate{make: newSelfContext}, c)
	case c.peers == nil && c != &q.alone.root:
		for _, each := range q.alone.root.candidates {
			if each.borrowed = each.serial; each.borrowed {
				c.candidates = append(c.candidates, each)
			} else {
				c.addCandidate(each, c)
			}
		}
	default:
		for _, each := range q.set.candidates {
			if each.serial && c.peers == nil {
				c.addCandidate(each, &q.serial)
			} else if !each.serial || !c.concurrent {
				c.addCandidate(each, c)
			}
		}
	}
}

// addCandidate makes a context that works on a Comm, unless its component declines.
func (c *Comm) addCandidate(each candidate, on *Comm) {
	if each.Context = each.make(on); each.Context != nil {
		each.comm, each.kinds = on, kindsOf(each.Context)
		c.candidates = append(c.candidates, each)
	}
}
