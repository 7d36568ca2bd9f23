package han

import "slices"

// A placement says where a communicator's ranks are. Nodes are numbered in the order of their leaders.
type placement struct {
	nodeOf  []int // It is indexed by rank.
	leaders []int // A node's leader is its lowest rank.
	byNode  []int // It lists the ranks, node after node.
	starts  []int // Node i has byNode[starts[i]:starts[i+1]].
	inOrder bool  // It says that byNode ascends, so each node has a run of ranks.
}

func place(world []int, nodeOf func(worldRank int) int) placement {
	p := placement{nodeOf: make([]int, len(world)), starts: []int{0}}
	numbers := map[int]int{}
	var members [][]int
	for rank, worldRank := range world {
		node, known := numbers[nodeOf(worldRank)]
		if !known {
			node = len(members)
			numbers[nodeOf(worldRank)] = node
			members, p.leaders = append(members, nil), append(p.leaders, rank)
		}
		p.nodeOf[rank], members[node] = node, append(members[node], rank)
	}
	for _, ranks := range members {
		p.byNode = append(p.byNode, ranks...)
		p.starts = append(p.starts, len(p.byNode))
	}
	p.inOrder = slices.IsSorted(p.byNode)
	return p
}

func (p *placement) ranksOn(node int) []int { return p.byNode[p.starts[node]:p.starts[node+1]] }

// localRank returns a rank's place on its node.
func (p *placement) localRank(rank int) int {
	i, _ := slices.BinarySearch(p.ranksOn(p.nodeOf[rank]), rank)
	return i
}
