package core

import (
	"slices"
	"sync"
)

// A Group is an ordered set of processes, and a rank is a place in it. It is a small value that never changes.
type Group struct {
	processes []int // It gives each rank's process, which is its rank in the world.
	ranks     *ranksByProcess
}

// A ranksByProcess is made on first use, as few groups need one.
type ranksByProcess struct {
	once sync.Once
	of   map[int]int
}

func newGroup(processes []int) Group { return Group{processes, new(ranksByProcess)} }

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
	to.ranks.once.Do(func() {
		to.ranks.of = make(map[int]int, to.size())
		for rank, process := range to.processes {
			to.ranks.of[process] = rank
		}
	})
	if there, ok := to.ranks.of[process]; ok {
		return there
	}
	return Undefined
}
