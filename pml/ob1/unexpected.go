package ob1

import (
	"cmp"
	"slices"
)

// unexpected is one side of matching: the messages that no receive has taken. See posted for the other.
// Each waits under the key by which the other side will look for it, so a match takes constant time.
type unexpected struct {
	// A message is under its exact key, and under each pattern that a receive has ever used here.
	// Programs without wildcards do not pay for them.
	table   table[message]
	indexed [patterns]bool
}

func (u *unexpected) add(msg *message) {
	u.indexed[exact] = true
	for p, indexed := range u.indexed {
		if indexed {
			u.index(msg, pattern(p))
		}
	}
}

func (u *unexpected) index(msg *message, p pattern) {
	if k, ok := msg.key.withoutDigest().under(p); ok {
		u.table.push(k, &msg.entries[p])
	}
}

func (u *unexpected) remove(msg *message) {
	for p := range msg.entries {
		if e := &msg.entries[p]; e.newer != nil {
			u.table.remove(e)
		}
	}
}

// find returns the oldest message that matches a receive, or nil.
func (u *unexpected) find(k key) *message {
	if u.table.keys == 0 {
		return nil
	}
	return u.lookUp(k)
}

func (u *unexpected) lookUp(k key) *message {
	if p := k.pattern(); !u.indexed[p] {
		for _, msg := range u.messages() {
			u.index(msg, p)
		}
		u.indexed[p] = true
	}
	return u.table.oldest(k.withoutDigest())
}

// messages returns them all, oldest first.
func (u *unexpected) messages() (messages []*message) {
	for e := range u.table.all {
		if e.key.pattern() == exact { // the others are the same messages again
			messages = append(messages, e.item)
		}
	}
	slices.SortFunc(messages, func(a, b *message) int { return cmp.Compare(a.order, b.order) })
	return messages
}
