package ob1

import "github.com/starling-mpi/starling/job"

// Unmatched makes the context a pml.Lister.
func (c *context) Unmatched(visit func(job.Status)) {
	for _, s := range c.unexpected.slots {
		if s.key.pattern() != exact { // these list the same messages again
			continue
		}
		for n := s.first; n != nil; n = n.next {
			visit(job.Status{Source: s.key.source(), Tag: s.key.tag(), Bytes: n.item.size()})
		}
	}
}
