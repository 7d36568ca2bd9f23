package jobenv

import (
	"maps"
	"sync"
	"sync/atomic"
)

// A Process is an entry of a rank's table of processes.
type Process struct {
	Host           string
	SharesLoopback bool
	NumberThere    int  // It is this rank's index in the process's own table.
	ComesLater     bool // This rank precedes the process, whose entry for this rank says the opposite.

	node int
}

// A processTable starts with the world, and only grows. Readers take no lock.
type processTable struct {
	entries atomic.Pointer[[]Process]
	adding  sync.Mutex
	nodes   int
}

// enterWorld makes the first entries from the job map.
func (e *Env) enterWorld() {
	nodes, nodeOf := e.jobMap.Nodes, e.jobMap.NodeOf
	world := make([]Process, len(nodeOf))
	for rank, node := range nodeOf {
		world[rank] = Process{nodes[node].Host, nodes[node].Network == nodes[nodeOf[e.rank]].Network, e.rank, e.rank < rank, node}
	}
	e.processes.nodes = len(nodes)
	e.processes.entries.Store(&world)
}

// Addresses returns what this rank's components have put, for the Add of a process outside its world.
func (e *Env) Addresses() map[string]string {
	values, _ := e.addresses.Load(e.rank)
	return maps.Clone(values)
}

// Add enters a process of another world, and returns its index. The process counts as a node of its own, since
// the segments of this one were laid out without it. Each of the two must add the other before either sends.
func (e *Env) Add(p Process, addresses map[string]string) (process int) {
	t := &e.processes
	t.adding.Lock()
	defer t.adding.Unlock()
	process, p.node = e.Processes(), t.nodes
	t.nodes++
	e.addresses.Store(process, addresses)
	grown := append(*t.entries.Load(), p)
	t.entries.Store(&grown)
	return process
}

func (e *Env) process(index int) *Process { return &(*e.processes.entries.Load())[index] }

// Processes implements job.Env.
func (e *Env) Processes() int { return len(*e.processes.entries.Load()) }

// NumberAt implements job.Env.
func (e *Env) NumberAt(process int) int { return e.process(process).NumberThere }

// Precedes implements job.Env.
func (e *Env) Precedes(process int) bool { return e.process(process).ComesLater }

// Node implements job.Env.
func (e *Env) Node(process int) int { return e.process(process).node }

// Host implements job.Env.
func (e *Env) Host(process int) string { return e.process(process).Host }

// SharesLoopback implements job.Env.
func (e *Env) SharesLoopback(process int) bool { return e.process(process).SharesLoopback }
