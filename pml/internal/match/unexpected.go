package match

import (
	"cmp"
	"slices"
)

// A Message has arrived before its receive.
type Message[T any] struct {
	entries [Patterns]Entry[Message[T]]
	order   uint64
	Key     Key
	Body    T
}

// Unexpected is one side of matching: the messages that no receive has taken. Each waits under the
// key by which the other side will look for it, so a match takes constant time.
type Unexpected[T any] struct {
	// A message is under its exact key, and under each pattern that a receive has ever used here.
	// Programs without wildcards do not pay for them.
	table   Table[Message[T]]
	indexed [Patterns]bool
	order   uint64
}

// Add adds a message, as the newest.
func (u *Unexpected[T]) Add(msg *Message[T]) {
	u.order++
	msg.order, u.indexed[Exact] = u.order, true
	for p, indexed := range u.indexed {
		if indexed {
			u.index(msg, Pattern(p))
		}
	}
}

func (u *Unexpected[T]) index(msg *Message[T], p Pattern) {
	if k, ok := msg.Key.WithoutDigest().Under(p); ok {
		msg.entries[p].Item = msg
		u.table.Push(k, &msg.entries[p])
	}
}

// Remove removes a message that is here.
func (u *Unexpected[T]) Remove(msg *Message[T]) {
	for p := range msg.entries {
		if e := &msg.entries[p]; e.newer != nil {
			u.table.Remove(e)
		}
	}
}

// Find returns the oldest message that matches a receive, or nil.
func (u *Unexpected[T]) Find(k Key) *Message[T] {
	if u.table.keys == 0 {
		return nil
	}
	return u.lookUp(k)
}

func (u *Unexpected[T]) lookUp(k Key) *Message[T] {
	if p := k.Pattern(); !u.indexed[p] {
		for _, msg := range u.Messages() {
			u.index(msg, p)
		}
		u.indexed[p] = true
	}
	return u.table.Oldest(k.WithoutDigest())
}

// Messages returns them all, oldest first.
func (u *Unexpected[T]) Messages() (messages []*Message[T]) {
	for e := range u.table.all {
		if e.key.Pattern() == Exact { // The others are the same messages again.
			messages = append(messages, e.Item)
		}
	}
	slices.SortFunc(messages, func(a, b *Message[T]) int { return cmp.Compare(a.order, b.order) })
	return messages
}
