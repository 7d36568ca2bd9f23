package coll

import "github.com/starling-mpi/starling/mca"

// A candidate is a context that may take a call.
type candidate struct {
	Context
	comm   *Comm // The context was made for it.
	kinds  kindSet
	module int // This indexes the Set's modules.
	serial bool
	make   func(*Comm) Context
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

// makeContexts asks each component for its contexts.
func (c *Comm) makeContexts() {
	if c.Size() == 1 {
		c.addCandidate(candidate{make: newSelfContext})
		return
	}
	c.candidates = make([]candidate, 0, 2) // Most communicators have sm or han, and tuned.
	for _, each := range c.queue.set.candidates {
		if !each.serial || !c.concurrent {
			c.addCandidate(each)
		}
	}
}

// shareContexts gives c the serial contexts of another Comm, and concurrent ones of its own.
func (c *Comm) shareContexts(other *Comm) {
	c.candidates = make([]candidate, 0, len(other.candidates))
	for _, each := range other.candidates {
		if each.serial {
			c.candidates = append(c.candidates, each)
		} else {
			c.addCandidate(each)
		}
	}
}

func (c *Comm) addCandidate(each candidate) {
	if each.Context = each.make(c); each.Context != nil {
		each.comm, each.kinds = c, kindsOf(each.Context)
		c.candidates = append(c.candidates, each)
	}
}
