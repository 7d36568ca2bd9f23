package topology

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Read describes the CPUs with these IDs from Linux's /sys/devices/system. Where that says
// nothing, as in some containers, each CPU is a core and the host is one package.
func Read(system fs.FS, ids []int) Topology {
	r := reader{system: system, numa: numaDomains(system)}
	t := Topology{CanBind: true}
	coreOf := map[int]CPU{} // A core's threads share all else, so its files are read once.
	for _, id := range ids {
		core := r.first(id, "topology/thread_siblings_list", id)
		cpu, known := coreOf[core]
		if !known {
			cpu = r.describe(id, core)
			coreOf[core] = cpu
		}
		cpu.ID, cpu.In[Thread] = id, id
		t.CPUs = append(t.CPUs, cpu)
	}
	slices.SortFunc(t.CPUs, func(a, b CPU) int {
		for level := Package; level > Thread; level-- {
			if order := cmp.Compare(a.In[level], b.In[level]); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.ID, b.ID)
	})
	return t
}

// A reader names each object by the lowest CPU in it.
type reader struct {
	system fs.FS
	numa   map[int]int
}

func (r reader) describe(id, core int) CPU {
	pkg := r.first(id, "topology/core_siblings_list", 0)
	cpu := CPU{In: [...]int{Core: core, L1Cache: core, L2Cache: core, L3Cache: pkg, NUMA: r.numa[id], Package: pkg, Host: 0}}
	caches := map[string]Level{"1": L1Cache, "2": L2Cache, "3": L3Cache}
	for index := 0; ; index++ {
		dir := fmt.Sprintf("cache/index%d/", index)
		level, isCache := caches[r.text(id, dir+"level")]
		if !isCache {
			return cpu
		}
		cpu.In[level] = r.first(id, dir+"shared_cpu_list", cpu.In[level])
	}
}

func (r reader) text(id int, file string) string {
	data, _ := fs.ReadFile(r.system, fmt.Sprintf("cpu/cpu%d/%s", id, file))
	return strings.TrimSpace(string(data))
}

// first returns the lowest CPU that one of a CPU's files lists.
func (r reader) first(id int, file string, otherwise int) int {
	ids, err := ParseList(r.text(id, file))
	if err != nil {
		return otherwise
	}
	return ids[0]
}

func numaDomains(system fs.FS) map[int]int {
	domains := map[int]int{}
	files, _ := fs.Glob(system, "node/node*/cpulist")
	for _, file := range files {
		data, _ := fs.ReadFile(system, file)
		ids, _ := ParseList(string(data)) // A domain of memory alone has an empty list.
		for _, id := range ids {
			domains[id] = ids[0]
		}
	}
	return domains
}
