package ob1

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/pml"
)

func matches(receive, message key) bool {
	return (receive.source() == pml.AnySource || receive.source() == message.source()) &&
		(receive.tag() == pml.AnyTag && message.tag() >= 0 || receive.tag() == message.tag())
}

// takeFirst removes and returns the first item that fits, or nil.
func takeFirst[T any](list *[]*T, fits func(*T) bool) *T {
	i := slices.IndexFunc(*list, fits)
	if i < 0 {
		return nil
	}
	item := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return item
}

// The model is MPI's own description: two lists, each searched from its oldest entry.
func TestMatcherAgreesWithTwoLists(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sources, tags, wildPercent := 1+random.IntN(6), 2+random.IntN(40), random.IntN(40)
		var m matcher
		var spare store
		var posted []*receive
		var unexpected []*message

		for order := range uint64(600) {
			source, tag := random.IntN(sources), random.IntN(tags)-1
			switch action := random.IntN(20); {
			case action < 9:
				k := keyOf(source, tag)
				want := takeFirst(&posted, func(r *receive) bool { return matches(r.key, k) })
				require.True(t, want == m.receiveFor(k), "seed %d, step %d", seed, order)
				if want != nil {
					m.unpost(want)
					continue
				}
				msg := spare.take(0)
				msg.key, msg.order = k, order
				m.keep(msg)
				unexpected = append(unexpected, msg)
			case action < 19:
				if random.IntN(100) < wildPercent {
					source = pml.AnySource
				}
				if random.IntN(100) < wildPercent {
					tag = pml.AnyTag
				}
				k := keyOf(source, tag)
				want := takeFirst(&unexpected, func(msg *message) bool { return matches(k, msg.key) })
				require.True(t, want == m.messageFor(k), "seed %d, step %d", seed, order)
				if want != nil {
					m.forget(want)
					continue
				}
				r := &receive{key: k, order: order}
				r.node.item = r
				m.post(r)
				posted = append(posted, r)
			case len(posted) > 0:
				victim := posted[random.IntN(len(posted))]
				m.unpost(takeFirst(&posted, func(r *receive) bool { return r == victim }))
			}
		}
		require.True(t, slices.Equal(unexpected, m.messages()), "seed %d", seed)
		require.Equal(t, len(posted) == 0, m.nonePosted())
	}
}

func TestTableSpreadsUsualKeys(t *testing.T) {
	for name, keyAt := range map[string]func(int) key{
		"tags":         func(i int) key { return keyOf(0, i) },
		"strided tags": func(i int) key { return keyOf(0, i<<12) },
		"sources":      func(i int) key { return keyOf(i, 7) },
		"both":         func(i int) key { return keyOf(i%300, i/300) },
	} {
		const keys = 100_000
		var tab table[int]
		for i := range keys {
			tab.push(keyAt(i), new(node[int]))
		}
		steps := 0
		for i := range keys {
			steps += (tab.position(keyAt(i)) - tab.home(keyAt(i))) & (len(tab.slots) - 1)
		}
		require.Less(t, steps, 2*keys, name)
	}
}
