package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// A machine is the processors of one host, or of several that share them. Here a core is a
// hardware thread if the job counts those.
type machine struct {
	all      topology.Topology
	cores    []topology.Topology // The job may use these.
	confined bool                // The job may not use all cores.
	load     []int               // It counts the processes assigned to each core.
	quota    int                 // It is as in Hardware.
	assigned int
	reserved int // The mapper has counted this many cores for earlier programs.
	byLevel  map[topology.Level][]*object
}

// An object is a package, a cache or the like.
type object struct {
	index int   // It counts among the objects of its level.
	cores []int // They are indexes into machine.cores.
	cpus  []int
}

// machines returns each host's machine, or nil where its hardware is unknown.
func (r Request) machines(hardware []Hardware) ([]*machine, error) {
	unit := r.unit()
	machines := make([]*machine, len(hardware))
	shared := map[string]*machine{}
	only := r.Rules.Cores
	if !r.Rules.Ordered {
		only = slices.Sorted(slices.Values(only))
	}
	for i, hw := range hardware {
		if len(hw.Topology.CPUs) == 0 {
			continue
		}
		key := hw.Machine + " " + topology.FormatList(hw.Topology.IDs())
		if machines[i] = shared[key]; machines[i] != nil {
			continue
		}
		m, err := newMachine(hw.Topology, unit, only)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Pool.Hosts[i].Name, err)
		}
		m.quota = hw.Quota
		if machines[i] = m; hw.Machine != "" {
			shared[key] = m
		}
	}
	return machines, nil
}

// unit is what the job counts as a core. Placing anything by hardware thread makes it that.
func (r Request) unit() topology.Level {
	if r.Rules.Threads || slices.ContainsFunc(r.Apps, func(app App) bool {
		p := app.Policy
		return p.Map.level() == topology.Thread || p.Bind.To == ToObject && p.Bind.Level == topology.Thread
	}) {
		return topology.Thread
	}
	return topology.Core
}

func newMachine(t topology.Topology, unit topology.Level, only []int) (*machine, error) {
	m := &machine{all: t, cores: t.Split(unit), byLevel: map[topology.Level][]*object{}}
	if only != nil {
		chosen, err := pick(m.cores, only)
		if err != nil {
			return nil, fmt.Errorf("--cpu-set: %w", err)
		}
		m.cores, m.confined = chosen, len(chosen) < len(m.cores)
	}
	m.load = make([]int, len(m.cores))
	return m, nil
}

// pick returns the cores at some indexes.
func pick[T any](cores []T, indexes []int) ([]T, error) {
	if last := slices.Max(indexes); last >= len(cores) {
		return nil, fmt.Errorf("there is no core %d; the usable cores are numbered 0 to %d", last, len(cores)-1)
	}
	chosen := make([]T, len(indexes))
	for i, index := range indexes {
		chosen[i] = cores[index]
	}
	return chosen, nil
}

// name returns the number of the object that holds a core.
func (m *machine) name(core int, level topology.Level) int { return m.cores[core].CPUs[0].In[level] }

func (m *machine) objects(level topology.Level) []*object {
	if objects, known := m.byLevel[level]; known {
		return objects
	}
	var objects []*object
	byName := map[int]*object{}
	for core := range m.cores {
		name := m.name(core, level)
		if byName[name] == nil {
			byName[name] = &object{index: len(objects)}
			objects = append(objects, byName[name])
		}
		byName[name].cores = append(byName[name].cores, core)
	}
	for _, o := range objects {
		o.cpus = m.cpus(o.cores)
	}
	m.byLevel[level] = objects
	return objects
}

// holder returns the object of a level that holds a core.
func (m *machine) holder(core int, level topology.Level) *object {
	objects, name := m.objects(level), m.name(core, level)
	return objects[slices.IndexFunc(objects, func(o *object) bool { return m.name(o.cores[0], level) == name })]
}

// inside returns the objects of a level that lie in outer.
func (m *machine) inside(outer *object, level topology.Level) []*object {
	return slices.DeleteFunc(slices.Clone(m.objects(level)), func(o *object) bool {
		_, found := slices.BinarySearch(outer.cores, o.cores[0])
		return !found
	})
}

func (m *machine) cpus(cores []int) []int {
	var ids []int
	for _, core := range cores {
		for _, cpu := range m.cores[core].CPUs {
			ids = append(ids, cpu.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// fits returns how many more processes can each have width cores within one object of a level.
func (m *machine) fits(width int, level topology.Level) (n int) {
	for _, o := range m.objects(level) {
		n += len(o.cores) / width
	}
	return min(n, max(len(m.cores)-m.reserved, 0)/width)
}

// emptiest returns the object whose turn it is to take a process of some width: the first with the
// fewest processes, passing over those that are full while others are not.
func (m *machine) emptiest(objects []*object, width int) *object {
	fullness := func(o *object) (laps, taken int) {
		for _, core := range o.cores {
			taken += m.load[core]
		}
		return (taken + width - 1) / len(o.cores), taken
	}
	return slices.MinFunc(objects, func(a, b *object) int {
		lapsA, takenA := fullness(a)
		lapsB, takenB := fullness(b)
		return cmp.Or(lapsA-lapsB, takenA-takenB)
	})
}

// roomyPackage returns the first package with n idle cores, so that a rank spans packages only
// when it must.
func (m *machine) roomyPackage(n int, otherwise *object) *object {
	for _, o := range m.objects(topology.Package) {
		if cores := m.idlest(o, n); len(cores) == n && m.load[cores[n-1]] == 0 {
			return o
		}
	}
	return otherwise
}

// idlest returns the n least loaded of an object's cores, or all if it has fewer, the idlest first.
func (m *machine) idlest(o *object, n int) []int {
	byLoad := func(a, b int) int { return m.load[a] - m.load[b] }
	if n == 1 {
		return []int{slices.MinFunc(o.cores, byLoad)}
	}
	cores := slices.Clone(o.cores)
	slices.SortStableFunc(cores, byLoad)
	return slices.Clone(cores[:min(n, len(cores))])
}

// occupy assigns a process to some cores, and reports whether any was taken already.
func (m *machine) occupy(cores []int) (shared bool) {
	for _, core := range cores {
		shared = shared || m.load[core] > 0
		m.load[core]++
	}
	m.assigned++
	return shared
}

// unbound returns the CPUs for a process that has no binding of its own.
func (m *machine) unbound() []int {
	if m.confined && m.all.CanBind {
		return m.objects(topology.Host)[0].cpus
	}
	return nil
}
