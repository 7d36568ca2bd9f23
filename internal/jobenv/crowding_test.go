package jobenv

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

func TestCrowding(t *testing.T) {
	in := func(kernel, container string, cpus ...int) card {
		return card{Kernel: kernel, Network: kernel + container, Node: kernel + container, CPUs: cpus}
	}
	limited := func(kernel, container string, quotas ...cpu.Quota) card {
		c := in(kernel, container, 0, 1, 2, 3)
		c.Quotas = quotas
		return c
	}
	quota := func(cgroup, milliCPUs int) cpu.Quota { return cpu.Quota{Cgroup: cgroup, MilliCPUs: milliCPUs} }
	for name, c := range map[string]struct {
		cards []card
		want  []job.Oversubscription // by node
	}{
		"containers share a processor":   {[]card{in("k", "a", 0), in("k", "b", 0)}, []job.Oversubscription{job.AmongProcesses, job.AmongProcesses}},
		"containers have their own":      {[]card{in("k", "a", 0), in("k", "b", 1)}, []job.Oversubscription{job.Alone, job.Alone}},
		"machines number theirs alike":   {[]card{in("k", "a", 0), in("l", "a", 0)}, []job.Oversubscription{job.Alone, job.Alone}},
		"no kernel is known":             {[]card{in("", "a", 0), in("", "b", 0)}, []job.Oversubscription{job.Alone, job.Alone}},
		"two of three containers share":  {[]card{in("k", "a", 0), in("k", "b", 0), in("k", "c", 0, 1, 2, 3)}, []job.Oversubscription{job.AmongProcesses, job.AmongProcesses, job.Alone}},
		"a quota suffices":               {[]card{limited("k", "a", quota(1, 2000)), limited("k", "a", quota(1, 2000))}, []job.Oversubscription{job.Alone}},
		"a quota falls short":            {[]card{limited("k", "a", quota(1, 1500)), limited("k", "a", quota(1, 1500))}, []job.Oversubscription{job.UnderQuota}},
		"processors run out first":       {slices.Repeat([]card{limited("k", "a", quota(1, 4000))}, 5), []job.Oversubscription{job.AmongProcesses}},
		"each container has a quota":     {[]card{limited("k", "a", quota(1, 1000)), limited("k", "b", quota(2, 1000))}, []job.Oversubscription{job.Alone, job.Alone}},
		"machines number cgroups alike":  {[]card{limited("k", "a", quota(1, 1000)), limited("l", "a", quota(1, 1000))}, []job.Oversubscription{job.Alone, job.Alone}},
		"the parent's quota falls short": {[]card{limited("k", "a", quota(1, 4000), quota(3, 1000)), limited("k", "b", quota(3, 1000))}, []job.Oversubscription{job.UnderQuota, job.UnderQuota}},
	} {
		received := make([]card, len(c.cards))
		for i := range received {
			require.NoError(t, decode(encode(&c.cards[i]), &received[i]))
		}
		r, err := newRoster(received)
		require.NoError(t, err)
		var got []job.Oversubscription
		for _, n := range r.Nodes {
			got = append(got, n.Oversubscription)
		}
		require.Equal(t, c.want, got, name)
	}
}
