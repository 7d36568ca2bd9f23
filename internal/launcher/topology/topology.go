// Package topology describes the processors that a host lets its ranks use.
package topology

import (
	"os"
	"runtime"
	"slices"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A Level is a kind of hardware object that holds CPUs, from the smallest to the whole host.
type Level int

// The levels go from the smallest to the largest.
const (
	Thread Level = iota
	Core
	L1Cache
	L2Cache
	L3Cache
	NUMA
	Package
	Host
)

var levelNames = [...]string{"hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "package", "node"}

// String is the level's keyword on a command line.
func (l Level) String() string { return levelNames[l] }

// A CPU is one hardware thread.
type CPU struct {
	// ID is the operating system's number for it, as taskset shows.
	ID int
	// In names the object that holds it at each level: two CPUs share an object exactly when they
	// have the same number there.
	In [Host + 1]int
}

// A Topology lists a host's usable CPUs, with neighbours in the hardware next to each other.
type Topology struct {
	CPUs []CPU
	// CanBind reports whether the system can hold a process to some of them.
	CanBind bool
}

// Uniform describes a host of equal packages, each one NUMA domain with one L3 cache. CPUs are
// numbered as Linux does on x86: every core's first thread, then every core's second.
func Uniform(packages, coresPerPackage, threadsPerCore int) Topology {
	t := Topology{CanBind: true}
	cores := packages * coresPerPackage
	for core := range cores {
		pkg := core / coresPerPackage
		for thread := range threadsPerCore {
			id := thread*cores + core
			t.CPUs = append(t.CPUs, CPU{ID: id, In: [...]int{id, core, core, core, pkg, pkg, pkg, 0}})
		}
	}
	return t
}

// Split returns the objects of a level, each as a Topology of its own CPUs.
func (t Topology) Split(level Level) []Topology {
	var objects []Topology
	index := map[int]int{}
	for _, c := range t.CPUs {
		i, seen := index[c.In[level]]
		if !seen {
			i = len(objects)
			index[c.In[level]] = i
			objects = append(objects, Topology{CanBind: t.CanBind})
		}
		objects[i].CPUs = append(objects[i].CPUs, c)
	}
	return objects
}

// IDs returns the numbers of t's CPUs, in ascending order.
func (t Topology) IDs() []int {
	ids := make([]int, len(t.CPUs))
	for i, c := range t.CPUs {
		ids[i] = c.ID
	}
	slices.Sort(ids)
	return ids
}

// Discover describes the CPUs that this process may run on. Of some systems only their number can be learnt.
func Discover() Topology {
	if ids := cpu.Affinity(); ids != nil {
		return Read(os.DirFS("/sys/devices/system"), ids)
	}
	t := Uniform(1, runtime.NumCPU(), 1)
	t.CanBind = false
	return t
}
