package placement

import "slices"

// number sorts one program's processes into the order of their ranks.
func number(processes []*process, policy Policy, machines []*machine) {
	order := policy.order()
	if order == 0 {
		return
	}
	type place struct{ host, object int }
	position := map[int]int{} // It gives each host's place in the program's own list.
	turns := map[place]int{}
	keys := make(map[*process][3]int, len(processes))
	for _, p := range processes {
		if _, seen := position[p.Host]; !seen {
			position[p.Host] = len(position)
		}
		host, object := position[p.Host], p.object
		if policy.Rank.AtLevel {
			object = machines[p.Host].holder(p.cores[0], policy.Rank.Level).index
		}
		turn := turns[place{host, object}]
		turns[place{host, object}]++
		keys[p] = [...][3]int{
			HostByHost:    {host, p.turn},
			AcrossHosts:   {p.turn, host},
			AcrossObjects: {host, turn, object},
			Fill:          {host, object, turn},
			Span:          {turn, host, object},
		}[order]
	}
	slices.SortFunc(processes, func(a, b *process) int {
		keyA, keyB := keys[a], keys[b]
		return slices.Compare(keyA[:], keyB[:])
	})
}

// order returns 0 when the processes are numbered as they were mapped.
func (p Policy) order() Order {
	switch {
	case p.Rank.Order != 0:
		return p.Rank.Order
	case p.Map.By == ByNode:
		return AcrossHosts
	case p.Map.Span:
		return Span
	}
	return 0
}
