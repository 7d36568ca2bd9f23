package ob1

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/match"
)

func matches(receive, message match.Key) bool {
	return (receive.Source() == pml.AnySource || receive.Source() == message.Source()) &&
		(receive.Tag() == pml.AnyTag && message.Tag() >= 0 || receive.Tag() == message.Tag())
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
	key     match.Key
	request *job.Request
	dst     datatype.Buffer
}

// The model is MPI's own description: two lists, each searched from its oldest entry.
func TestMatcherAgreesWithTwoLists(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sources, tags, wildPercent := 1+random.IntN(6), 2+random.IntN(40), random.IntN(40)
		if seed%4 == 0 { // This keeps receives in the front.
			sources, tags, wildPercent = 1, 1, 0
		}
		var receives posted
		var messages match.Unexpected[stored]
		var posted []*modelReceive
		var unexpected []*message

		for order := range uint64(600) {
			source, tag := random.IntN(sources), random.IntN(tags)-1
			switch action := random.IntN(20); {
			case action < 9:
				k := match.KeyOf(source, tag)
				want := takeFirst(&posted, func(r *modelReceive) bool { return matches(r.key, k) })
				require.Equal(t, want != nil, receives.wants(k), "seed %d, step %d", seed, order)
				request, dst := receives.take(k)
				if want != nil {
					require.True(t, request == want.request && dst == want.dst, "seed %d, step %d", seed, order)
					require.False(t, receives.withdraw(request))
					continue
				}
				require.Nil(t, request, "seed %d, step %d", seed, order)
				msg := &message{Key: k}
				messages.Add(msg)
				unexpected = append(unexpected, msg)
			case action < 19:
				if random.IntN(100) < wildPercent {
					source = pml.AnySource
				}
				if random.IntN(100) < wildPercent {
					tag = pml.AnyTag
				}
				k := match.KeyOf(source, tag)
				want := takeFirst(&unexpected, func(msg *message) bool { return matches(k, msg.Key) })
				require.True(t, want == messages.Find(k), "seed %d, step %d", seed, order)
				if want != nil {
					messages.Remove(want)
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
		require.True(t, slices.Equal(unexpected, messages.Messages()), "seed %d", seed)
		require.Equal(t, len(posted) == 0, receives.empty())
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

func TestReceivesThatAreFewOrHaveOneKeySkipTheTable(t *testing.T) {
	var receives posted
	usual, other := match.KeyOf(1, 7), match.KeyOf(1, 8)
	post := func(k match.Key) *job.Request {
		r := new(job.Request)
		receives.add(k, r, datatype.Buffer{})
		return r
	}
	for _, c := range []struct {
		keys    []match.Key
		inFront int
	}{
		{slices.Repeat([]match.Key{usual}, 20), 20},
		{append(slices.Repeat([]match.Key{usual}, 20), other, usual), 20}, // None joins the front while the table has older ones.
		{slices.Repeat([]match.Key{usual, other}, maxMixed/2), maxMixed},
		{slices.Repeat([]match.Key{other, usual}, maxMixed), 0},
	} {
		var requests []*job.Request
		for _, k := range c.keys {
			requests = append(requests, post(k))
		}
		require.Len(t, receives.front, c.inFront)
		for i, k := range c.keys {
			taken, _ := receives.take(k)
			require.Same(t, requests[i], taken)
		}
	}
}
