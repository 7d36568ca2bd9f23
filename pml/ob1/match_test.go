package ob1

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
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

type modelReceive struct {
	key     key
	request *job.Request
	dst     datatype.Buffer
}

// The model is MPI's own description: two lists, each searched from its oldest entry.
func TestMatcherAgreesWithTwoLists(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sources, tags, wildPercent := 1+random.IntN(6), 2+random.IntN(40), random.IntN(40)
		if seed%4 == 0 { // so that receives stay in the front
			sources, tags, wildPercent = 1, 1, 0
		}
		var receives posted
		var messages unexpected
		var spare store
		var posted []*modelReceive
		var unexpected []*message

		for order := range uint64(600) {
			source, tag := random.IntN(sources), random.IntN(tags)-1
			switch action := random.IntN(20); {
			case action < 9:
				k := keyOf(source, tag)
				want := takeFirst(&posted, func(r *modelReceive) bool { return matches(r.key, k) })
				require.Equal(t, want != nil, receives.wants(k), "seed %d, step %d", seed, order)
				request, dst := receives.take(k)
				if want != nil {
					require.True(t, request == want.request && dst == want.dst, "seed %d, step %d", seed, order)
					require.False(t, receives.withdraw(request))
					continue
				}
				require.Nil(t, request, "seed %d, step %d", seed, order)
				msg := spare.take(0)
				msg.key, msg.order = k, order
				messages.add(msg)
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
				require.True(t, want == messages.find(k), "seed %d, step %d", seed, order)
				if want != nil {
					messages.remove(want)
					continue
				}
				r := &modelReceive{k, new(job.Request), datatype.Ptr(new(int))}
				receives.add(k, r.request, r.dst)
				posted = append(posted, r)
			case len(posted) > 0:
				victim := posted[random.IntN(len(posted))]
				require.True(t, receives.withdraw(takeFirst(&posted, func(r *modelReceive) bool { return r == victim }).request))
			}
		}
		require.True(t, slices.Equal(unexpected, messages.messages()), "seed %d", seed)
		require.Equal(t, len(posted) == 0, receives.empty())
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
			tab.push(keyAt(i), new(entry[int]))
		}
		steps := 0
		for i := range keys {
			for e := tab.buckets[tab.bucket(keyAt(i))]; e.key != keyAt(i); e = e.nextKey {
				steps++
			}
		}
		require.Less(t, steps, keys, name)
	}
}

func TestCanceledReceivesLeaveNothingBehindAnOldOne(t *testing.T) {
	var receives posted
	oldest, previous := new(job.Request), new(job.Request)
	receives.add(0, oldest, datatype.Buffer{})
	receives.add(0, previous, datatype.Buffer{})
	for range 10_000 {
		next := new(job.Request)
		receives.add(0, next, datatype.Buffer{})
		require.True(t, receives.withdraw(previous))
		previous = next
	}
	require.Less(t, cap(receives.front), 20)
	first, _ := receives.take(0)
	second, _ := receives.take(0)
	require.True(t, first == oldest && second == previous && receives.empty())
}
