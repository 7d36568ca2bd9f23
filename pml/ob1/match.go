package ob1

import (
	"cmp"
	"slices"

	"github.com/starling-mpi/starling/pml"
)

// A key is a source and a tag. In a receive's key, either may be a wildcard.
type key uint64

func keyOf(source, tag int) key { return key(uint32(source))<<32 | key(uint32(tag)) }

func (k key) source() int { return int(int32(k >> 32)) }
func (k key) tag() int    { return int(int32(k)) }

// A pattern says which parts of a key are wildcards.
type pattern int

const (
	exact      pattern = 0
	wildSource pattern = 1
	wildTag    pattern = 2
	patterns           = 4
)

func (k key) pattern() (p pattern) {
	if k.source() == pml.AnySource {
		p |= wildSource
	}
	if k.tag() == pml.AnyTag {
		p |= wildTag
	}
	return p
}

// under returns the one key of a pattern that matches a message's key, if there is one.
func (k key) under(p pattern) (key, bool) {
	source, tag := k.source(), k.tag()
	if p&wildSource != 0 {
		source = pml.AnySource
	}
	if p&wildTag != 0 {
		return keyOf(source, pml.AnyTag), tag >= 0
	}
	return keyOf(source, tag), true
}

func (k key) covers(message key) bool {
	wild, ok := message.under(k.pattern())
	return ok && wild == k
}

// A matcher pairs messages with receives in MPI's order, in constant time. Each side waits in a
// hash table under the key by which the other will look for it.
type matcher struct {
	// The oldest receives skip the table for as long as they all have one key, which is usual.
	front     queue[receive]
	frontKey  key
	posted    table[receive]
	wildcards int // receives in the table that have any

	// An unexpected message is under its exact key, and under each pattern that a receive has ever
	// used here. Programs without wildcards do not pay for them.
	unexpected table[message]
	indexed    [patterns]bool
}

func (m *matcher) nonePosted() bool { return m.front.first == nil && m.posted.used == 0 }

func (m *matcher) post(r *receive) {
	r.inFront = m.posted.used == 0 && (m.front.first == nil || r.key == m.frontKey)
	if r.inFront {
		m.frontKey = r.key
		m.front.push(&r.node)
		return
	}
	m.posted.push(r.key, &r.node)
	if r.key.pattern() != exact {
		m.wildcards++
	}
}

func (m *matcher) unpost(r *receive) {
	if r.inFront {
		m.front.remove(&r.node)
		return
	}
	m.posted.remove(r.key, &r.node)
	if r.key.pattern() != exact {
		m.wildcards--
	}
}

// receiveFor returns the oldest posted receive that matches a message, or nil.
func (m *matcher) receiveFor(k key) *receive {
	if n := m.front.first; n != nil && (m.frontKey == k || m.frontKey.covers(k)) {
		return n.item
	}
	oldest := m.posted.oldest(k)
	for p := exact + 1; m.wildcards > 0 && p < patterns; p++ {
		if wild, ok := k.under(p); ok {
			if r := m.posted.oldest(wild); r != nil && (oldest == nil || r.order < oldest.order) {
				oldest = r
			}
		}
	}
	return oldest
}

func (m *matcher) keep(msg *message) {
	m.indexed[exact] = true
	for p, indexed := range m.indexed {
		if indexed {
			m.index(msg, pattern(p))
		}
	}
}

func (m *matcher) index(msg *message, p pattern) {
	if k, ok := msg.key.under(p); ok {
		m.unexpected.push(k, &msg.nodes[p])
	}
}

func (m *matcher) forget(msg *message) {
	for p, indexed := range m.indexed {
		if !indexed {
			continue
		}
		if k, ok := msg.key.under(pattern(p)); ok {
			m.unexpected.remove(k, &msg.nodes[p])
		}
	}
}

// messageFor returns the oldest unexpected message that matches a receive, or nil.
func (m *matcher) messageFor(k key) *message {
	if m.unexpected.used == 0 {
		return nil
	}
	if p := k.pattern(); !m.indexed[p] {
		for _, msg := range m.messages() {
			m.index(msg, p)
		}
		m.indexed[p] = true
	}
	return m.unexpected.oldest(k)
}

// messages returns the unexpected messages, oldest first.
func (m *matcher) messages() []*message {
	messages := m.unexpected.items()
	slices.SortFunc(messages, func(a, b *message) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(messages)
}
