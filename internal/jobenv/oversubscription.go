package jobenv

import (
	"cmp"
	"slices"

	"github.com/starling-mpi/starling/job"
)

// SharesCores implements job.Env.
func (e *Env) SharesCores(process int) bool {
	if process >= e.Size() || e.oversubscription() == job.AmongGoroutines {
		return false
	}
	here, there := &e.jobMap.Nodes[e.Node(e.rank)], &e.jobMap.Nodes[e.Node(process)]
	return here.Kernel == there.Kernel && here.Oversubscription != job.Alone && there.Oversubscription != job.Alone
}

// markOversubscribed finds the nodes whose ranks compete for processors, among themselves or with other nodes
// of their kernel, as containers are. A node is oversubscribed if any of its ranks is.
func (r *jobMap) markOversubscribed(procs []procInfo) {
	kernels := map[string][]int{}
	for rank, c := range procs {
		kernel := cmp.Or(c.Kernel, c.Network)
		kernels[kernel] = append(kernels[kernel], rank)
	}
	for _, ranks := range kernels {
		for _, rank := range ranks {
			r.Nodes[r.NodeOf[rank]].Kernel = ranks[0]
		}
		for _, rank := range shortOfCPUs(procs, ranks) {
			r.Nodes[r.NodeOf[rank]].Oversubscription = job.AmongProcesses
		}
		for _, rank := range shortOfQuota(procs, ranks) {
			r.Nodes[r.NodeOf[rank]].Oversubscription = job.UnderQuota
		}
	}
}

// shortOfCPUs returns those of a kernel's ranks that outnumber a set of processors to which they are
// confined. It tries the set of the whole kernel and that of each network namespace, as a container has one.
func shortOfCPUs(procs []procInfo, ranks []int) (short []int) {
	all, byNetwork := map[int]bool{}, map[string]map[int]bool{}
	for _, rank := range ranks {
		c := procs[rank]
		if byNetwork[c.Network] == nil {
			byNetwork[c.Network] = map[int]bool{}
		}
		for _, cpu := range c.CPUs {
			all[cpu], byNetwork[c.Network][cpu] = true, true
		}
	}
	if len(ranks) > len(all) {
		return ranks
	}
	for _, cpus := range byNetwork {
		confined := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool {
			return slices.ContainsFunc(procs[rank].CPUs, func(cpu int) bool { return !cpus[cpu] })
		})
		if len(confined) > len(cpus) {
			short = append(short, confined...)
		}
	}
	return short
}

// shortOfQuota returns those of a kernel's ranks that are in a cgroup with less than a processor's time for each,
// and less than their processors could use.
func shortOfQuota(procs []procInfo, ranks []int) (short []int) {
	members, cpus := map[int]int{}, map[int]map[int]bool{}
	for _, rank := range ranks {
		for _, q := range procs[rank].Quotas {
			if members[q.Cgroup]++; cpus[q.Cgroup] == nil {
				cpus[q.Cgroup] = map[int]bool{}
			}
			for _, cpu := range procs[rank].CPUs {
				cpus[q.Cgroup][cpu] = true
			}
		}
	}
	for _, rank := range ranks {
		for _, q := range procs[rank].Quotas {
			if min(members[q.Cgroup], len(cpus[q.Cgroup]))*1000 > q.MilliCPUs {
				short = append(short, rank)
			}
		}
	}
	return short
}
