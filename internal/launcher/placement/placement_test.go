package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// The worked examples are in package mpirun, where they can be written as command lines.

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// randomRequest has unequal hosts, some of whose CPUs are masked out.
func randomRequest(t *testing.T, rng *rand.Rand) (Request, []Hardware) {
	var hostfile strings.Builder
	var hardware []Hardware
	for i := range 1 + rng.IntN(4) {
		fmt.Fprintf(&hostfile, "n%d %s\n", i, oneOf(rng, "", "", "slots=0", "slots=3", "slots=5", "slots=2 max_slots=4"))
		top := topology.Uniform(1+rng.IntN(3), 1+rng.IntN(4), 1+rng.IntN(2))
		top.CPUs = slices.DeleteFunc(top.CPUs, func(cpu topology.CPU) bool { return cpu.ID > 0 && rng.IntN(5) == 0 })
		hardware = append(hardware, Hardware{Topology: top})
	}
	list, err := hosts.ParseFile("f", hostfile.String())
	require.NoError(t, err)
	r := Request{Local: make([]bool, len(hardware)), Rules: Rules{Oversubscribe: oneOf(rng, 0, Allowed)}}
	var p Policy
	require.NoError(t, p.SetMapping(oneOf(rng, "slot", "node", "core", "hwthread", "numa", "package:span", "ppr:2:package", "ppr:1:node", "seq")+
		oneOf(rng, "", "", "", ":pe=2"), &r.Rules))
	if binding := oneOf(rng, "", "", "none", "core", "hwthread", "l2cache", "package"); binding != "" {
		require.NoError(t, p.SetBinding(binding, &r.Rules))
	}
	for range 1 + rng.IntN(2) {
		r.Apps = append(r.Apps, App{Count: rng.IntN(7), Policy: p})
	}
	r.Pool, err = hosts.Combine(slices.Repeat([]hosts.Segment{{File: list}}, len(r.Apps)), hosts.List{}, func(string) bool { return false })
	require.NoError(t, err)
	return r, hardware
}

func TestRandomPlansKeepTheirPromises(t *testing.T) {
	rng, placed := rand.New(rand.NewPCG(1, 2)), 0
	for range 4000 {
		r, hardware := randomRequest(t, rng)
		plan, err := Place(r, hardware)
		needed, size, errEarly := Needed(r)
		if errEarly != nil || err != nil {
			require.True(t, err != nil || r.Apps[0].Policy.check() != nil, "only Needed refuses %+v: %v", r, errEarly)
			continue
		}
		placed++
		require.Contains(t, []int{0, len(plan.Ranks)}, size)
		requireCounts(t, r, plan, needed)
		requireBindings(t, r, plan, hardware)
		requireRankingMovesNothing(t, r, plan, hardware, oneOf(rng, "slot", "node", "fill", "span", "core", "package:span"))
	}
	require.Greater(t, placed, 1000)
}

func requireCounts(t *testing.T, r Request, plan Plan, needed []int) {
	onHost, inApp := map[int]int{}, map[int]int{}
	for _, rank := range plan.Ranks {
		onHost[rank.Host]++
		inApp[rank.App]++
	}
	require.True(t, slices.IsSortedFunc(plan.Ranks, func(a, b Rank) int { return a.App - b.App }))
	for i, app := range r.Apps {
		require.Positive(t, inApp[i])
		require.Contains(t, []int{0, inApp[i]}, app.Count)
	}
	for host, n := range onHost {
		require.Contains(t, needed, host)
		require.Positive(t, plan.Slots[host])
		if limit := r.Pool.Hosts[host].Max; limit > 0 {
			require.LessOrEqual(t, n, limit)
		}
		if r.Rules.Oversubscribe != Allowed && r.Apps[0].Policy.Map.By != BySequence {
			require.LessOrEqual(t, n, plan.Slots[host])
		}
	}
}

func requireBindings(t *testing.T, r Request, plan Plan, hardware []Hardware) {
	p := r.Apps[0].Policy
	exclusive := len(plan.Notices) == 0 && (p.Bind.To == ToObject && p.Bind.Level == r.unit() || p.Bind.To == 0 && p.Map.level() == topology.Host)
	taken := map[[2]int]bool{}
	for _, rank := range plan.Ranks {
		require.Subset(t, hardware[rank.Host].Topology.IDs(), rank.CPUs)
		if p.Bind.To != 0 {
			require.Equal(t, p.Bind.To == ToObject, len(rank.CPUs) > 0)
		}
		for _, cpu := range rank.CPUs {
			require.False(t, exclusive && taken[[2]int{rank.Host, cpu}], "CPU %d is shared without a notice: %+v %+v", cpu, r, plan)
			taken[[2]int{rank.Host, cpu}] = true
		}
	}
}

func requireRankingMovesNothing(t *testing.T, r Request, plan Plan, hardware []Hardware, ranking string) {
	for i := range r.Apps {
		require.NoError(t, r.Apps[i].Policy.SetRanking(ranking))
	}
	renumbered, err := Place(r, hardware)
	require.NoError(t, err)
	require.ElementsMatch(t, plan.Ranks, renumbered.Ranks)
}

func FuzzRankfile(f *testing.F) {
	f.Add("rank 1=a slot=1:0-1;0:*\n# note\nrank 0=b slot=3\n")
	f.Fuzz(func(t *testing.T, text string) {
		list, pins, err := ParseRankfile("f", text, 0)
		if err != nil {
			return
		}
		pool, err := hosts.Combine([]hosts.Segment{{Named: list}}, hosts.List{}, func(string) bool { return false })
		require.NoError(t, err)
		r := Request{Pool: pool, Local: make([]bool, len(pool.Hosts)), Pins: pins, Apps: []App{{Policy: Policy{Map: Mapping{By: BySequence}}}}}
		if plan, err := Place(r, slices.Repeat([]Hardware{{Topology: topology.Uniform(2, 2, 1)}}, len(pool.Hosts))); err == nil {
			require.Len(t, plan.Ranks, len(pins))
		}
	})
}
