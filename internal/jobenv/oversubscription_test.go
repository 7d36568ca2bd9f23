package jobenv

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

func TestOversubscription(t *testing.T) {
	in := func(kernel, container string, cpus ...int) procInfo {
		return procInfo{Kernel: kernel, Network: kernel + container, Node: kernel + container, CPUs: cpus}
	}
	limited := func(kernel, container string, quotas ...cpu.Quota) procInfo {
		c := in(kernel, container, 0, 1, 2, 3)
		c.Quotas = quotas
		return c
	}
	quota := func(cgroup, milliCPUs int) cpu.Quota { return cpu.Quota{Cgroup: cgroup, MilliCPUs: milliCPUs} }
	for name, c := range map[string]struct {
		procs []procInfo
		want  []job.Oversubscription // by node
	}{
		"containers share a processor":   {[]procInfo{in("k", "a", 0), in("k", "b", 0)}, []job.Oversubscription{job.AmongProcesses, job.AmongProcesses}},
		"containers have their own":      {[]procInfo{in("k", "a", 0), in("k", "b", 1)}, []job.Oversubscription{job.Alone, job.Alone}},
		"machines number theirs alike":   {[]procInfo{in("k", "a", 0), in("l", "a", 0)}, []job.Oversubscription{job.Alone, job.Alone}},
		"no kernel is known":             {[]procInfo{in("", "a", 0), in("", "b", 0)}, []job.Oversubscription{job.Alone, job.Alone}},
		"two of three containers share":  {[]procInfo{in("k", "a", 0), in("k", "b", 0), in("k", "c", 0, 1, 2, 3)}, []job.Oversubscription{job.AmongProcesses, job.AmongProcesses, job.Alone}},
		"a quota suffices":               {[]procInfo{limited("k", "a", quota(1, 2000)), limited("k", "a", quota(1, 2000))}, []job.Oversubscription{job.Alone}},
		"a quota falls short":            {[]procInfo{limited("k", "a", quota(1, 1500)), limited("k", "a", quota(1, 1500))}, []job.Oversubscription{job.UnderQuota}},
		"processors run out first":       {slices.Repeat([]procInfo{limited("k", "a", quota(1, 4000))}, 5), []job.Oversubscription{job.AmongProcesses}},
		"each container has a quota":     {[]procInfo{limited("k", "a", quota(1, 1000)), limited("k", "b", quota(2, 1000))}, []job.Oversubscription{job.Alone, job.Alone}},
		"machines number cgroups alike":  {[]procInfo{limited("k", "a", quota(1, 1000)), limited("l", "a", quota(1, 1000))}, []job.Oversubscription{job.Alone, job.Alone}},
		"the parent's quota falls short": {[]procInfo{limited("k", "a", quota(1, 4000), quota(3, 1000)), limited("k", "b", quota(3, 1000))}, []job.Oversubscription{job.UnderQuota, job.UnderQuota}},
	} {
		received := make([]procInfo, len(c.procs))
		for i := range received {
			require.NoError(t, decode(encode(&c.procs[i]), &received[i]))
		}
		r, err := newJobMap(received)
		require.NoError(t, err)
		var got []job.Oversubscription
		for _, n := range r.Nodes {
			got = append(got, n.Oversubscription)
		}
		require.Equal(t, c.want, got, name)
	}
}
