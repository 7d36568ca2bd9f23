// Package placement decides where each rank of a job runs. Mapping picks a host and a part of it
// for each process, binding picks its CPUs, and ranking numbers the processes. All of it is a pure
// function of the hosts and the options.
package placement

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 20

// A Request is what the user asked for.
type Request struct {
	Pool  hosts.Pool
	Local []bool // It says of each host of Pool whether it is the launcher's.
	Apps  []App  // There is one for each of Pool.Shares.
	Rules Rules
	Pins  []Pin // A rankfile gives these cores to each mention in Pool.Order.
}

// An App is one program of the job.
type App struct {
	Count  int // 0 means as many as there are slots.
	Policy Policy
}

// Hardware is what a host reports of itself.
type Hardware struct {
	Topology topology.Topology
	// Machine is equal for hosts that run on the same processors, as pretend hosts do. Such hosts
	// share out their cores together. It may be empty.
	Machine string
	// Quota is how many CPUs' worth of time a container allows, or 0 if that is no limit.
	Quota int
}

// A Plan is where each rank runs.
type Plan struct {
	Ranks   []Rank
	Slots   []int    // Each host has this many.
	Notices []string // Each is a line that the user should see.
}

// A Rank is one process. Host and App are indexes into the Request.
type Rank struct {
	Host, App int
	CPUs      []int // They ascend, and nil means unbound. Ranks may share one slice.
}

// A process is a rank that has no number yet.
type process struct {
	Rank
	turn   int   // This many of its program's processes came before it on its host.
	pin    *Pin  // It is the process's line of a rankfile, if any.
	cores  []int // It counts against these cores of the machine, even if it is not bound to them.
	object int   // It is mapped to this object of the machine.
}

// Place makes the plan. hardware has an entry for each host; those that Needed leaves out may be
// zero.
func Place(r Request, hardware []Hardware) (Plan, error) {
	machines, err := r.machines(hardware)
	if err != nil {
		return Plan{}, err
	}
	m := newMapper(r, machines)
	apps, err := m.mapAll()
	if err != nil {
		return Plan{}, err
	}
	notices, err := r.bind(slices.Concat(apps...), machines)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Slots: m.slots, Notices: append(m.notices, notices...)}
	for i, processes := range apps {
		number(processes, r.Apps[i].Policy, machines)
		for _, p := range processes {
			plan.Ranks = append(plan.Ranks, p.Rank)
		}
	}
	return plan, nil
}

// Needed returns the hosts whose hardware Place must know, and the size of the job, or 0 if that
// depends on the hardware. It refuses all that can be refused before any host is asked.
func Needed(r Request) (needed []int, size int, err error) {
	for _, app := range r.Apps {
		if err := app.Policy.check(); err != nil {
			return nil, 0, err
		}
	}
	m := newMapper(r, nil)
	if !r.countsCores() {
		if _, err := m.mapAll(); err != nil {
			return nil, 0, err
		}
		return indexesWhere(m.used, func(_, used int) bool { return used > 0 }), m.total, nil
	}
	needed = indexesWhere(r.Pool.Hosts, func(i int, _ hosts.Host) bool { return r.usable(i) })
	if len(needed) == 0 {
		return nil, 0, r.noHosts()
	}
	return needed, r.Size(), nil
}

// Size returns the number of ranks, or 0 unless each program has a count.
func (r Request) Size() (size int) {
	for _, app := range r.Apps {
		if app.Count == 0 {
			return 0
		}
		size += app.Count
	}
	return size
}

// countsCores reports whether the number of ranks on a host can depend on its hardware.
func (r Request) countsCores() bool {
	for i, h := range r.Pool.Hosts {
		if h.Slots.PerCore > 0 && r.usable(i) {
			return true
		}
	}
	return slices.ContainsFunc(r.Apps, func(app App) bool {
		m := app.Policy.Map
		return m.level() != topology.Host && (m.Per > 0 || m.Span) ||
			app.Policy.width() > 0 && !app.Policy.SetsCount() && m.By != BySequence
	})
}

func (r Request) usable(host int) bool {
	return r.Pool.Hosts[host].Slots != hosts.Slots{} && (!r.Rules.NoLocal || !r.Local[host])
}

func (p Policy) check() error {
	if p.Map.File != "" && p.Map.By != BySequence {
		return fmt.Errorf("file=%s belongs to another mapping; write --map-by rankfile:file=%[1]s or seq:file=%[1]s", p.Map.File)
	}
	if p.width() > 0 && p.Bind.To == ToObject && p.Bind.Level > topology.Core {
		return fmt.Errorf("PE=%d binds to cores, but --bind-to asks for %s; drop one of them", p.width(), p.Bind.Level)
	}
	return nil
}

func indexesWhere[T any](s []T, keep func(int, T) bool) []int {
	var indexes []int
	for i, v := range s {
		if keep(i, v) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Quantity writes "1 slot" or "2 slots".
func Quantity(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
