package core

import (
	"slices"
	"sync"
)

// A Group is an ordered set of processes, and a rank is a place in it. It is a small value that never changes.
type Group struct {
	processes []int              // It gives each rank's process, which is its rank in the world.
	ranks     func() map[int]int // It is the reverse, which few groups need.
}

func newGroup(processes []int) Group {
	return Group{processes, sync.OnceValue(func() map[int]int {
		ranks := make(map[int]int, len(processes))
		for rank, process := range processes {
			ranks[process] = rank
		}
		return ranks
	})}
}

func (g *Group) size() int         { return len(g.processes) }
func (g *Group) has(rank int) bool { return uint(rank) < uint(len(g.processes)) }

// include returns the group whose rank i is g's ranks[i].
func (g *Group) include(ranks []int) Group {
	processes := make([]int, len(ranks))
	for i, rank := range ranks {
		processes[i] = g.processes[rank]
	}
	if slices.Equal(processes, g.processes) {
		return *g // All the duplicates of a communicator share one list.
	}
	return newGroup(processes)
}

// translate returns the rank in to of one of g's ranks, or Undefined if it is not a member of both.
func (g *Group) translate(rank int, to *Group) int {
	if !g.has(rank) || to.size() == 0 {
		return Undefined
	}
	process := g.processes[rank]
	if to.has(process) && to.processes[process] == process { // The world needs no map.
		return process
	}
	if there, ok := to.ranks()[process]; ok {
		return there
	}
	return Undefined
}
