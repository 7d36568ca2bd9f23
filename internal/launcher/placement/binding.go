package placement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// A binder assigns processes to cores and gives them their CPUs.
type binder struct {
	Request
	// sharers holds the processes that split an object's cores evenly, once all are assigned.
	sharers map[*object][]*process
	// wrapped is the first process that was bound to cores that another had.
	wrapped *process
}

func (r Request) bind(processes []*process, machines []*machine) (notices []string, err error) {
	b := binder{Request: r, sharers: map[*object][]*process{}}
	for _, p := range processes {
		if err := b.bind(p, machines[p.Host]); err != nil {
			return nil, fmt.Errorf("%s: %w", r.Pool.Hosts[p.Host].Name, err)
		}
	}
	for o, sharers := range b.sharers {
		splitEvenly(machines[sharers[0].Host], o, sharers)
	}
	if p := b.wrapped; p != nil {
		m := machines[p.Host]
		notices = append(notices, fmt.Sprintf("binding wraps around on %s, with %s for %s (:overload-allowed after the binding hides this notice)",
			r.Pool.Hosts[p.Host].Name, Quantity(len(m.cores), "core"), Quantity(m.assigned, "rank")))
	}
	return notices, nil
}

func (b *binder) bind(p *process, m *machine) error {
	policy := b.Apps[p.App].Policy
	binding, width := policy.Bind, policy.width()
	home, err := assignCores(p, m, policy)
	if err != nil {
		return err
	}
	overloaded := m.occupy(p.cores) || len(p.cores) < width
	toCores := width > 0 || p.pin != nil
	p.CPUs = m.unbound()
	switch {
	case binding.To == ToNothing:
		return nil
	case !m.all.CanBind && (binding.To == ToObject || toCores) && !binding.IfSupported:
		return errors.New("this system cannot bind ranks to CPUs; use --bind-to none, or --bind-to core:if-supported")
	case !m.all.CanBind:
		return nil
	case toCores:
		p.CPUs = m.cpus(p.cores)
	case binding.To == ToObject:
		p.CPUs = m.holder(p.cores[0], binding.Level).cpus
	default:
		b.sharers[home] = append(b.sharers[home], p)
		return nil
	}
	if !overloaded || binding.Overload == Allowed || p.pin != nil {
		return nil
	}
	return b.overload(p, home, policy)
}

// overload judges a process that found no cores of its own.
func (b *binder) overload(p *process, home *object, policy Policy) error {
	switch cores := Quantity(len(home.cores), "core"); {
	case policy.width() > 0:
		return fmt.Errorf("too few cores to give each rank %d: its %s has %s; lower PE or the ranks, or add --bind-to core:overload-allowed",
			policy.width(), homeLevel(policy), cores)
	case policy.Bind.Overload == Forbidden:
		return fmt.Errorf("more ranks than cores to bind them to: its %s has %s; lower the ranks, or drop :no-overload",
			homeLevel(policy), cores)
	case b.wrapped == nil:
		b.wrapped = p
	}
	return nil
}

// homeLevel is the kind of object within which a process gets its cores. A process that is mapped
// to a core but bound to several finds them anywhere on its host.
func homeLevel(policy Policy) topology.Level {
	level := policy.Map.level()
	if level <= topology.Core && (policy.width() > 0 || policy.Bind.To != ToObject) {
		return topology.Host
	}
	return level
}

// assignCores sets a process's object and cores, and returns the object within which it is bound.
func assignCores(p *process, m *machine, policy Policy) (home *object, err error) {
	if p.pin != nil {
		p.cores, err = p.pin.cores(m)
		return m.objects(topology.Host)[0], err
	}
	level, width := homeLevel(policy), max(policy.width(), 1)
	objects := m.objects(level)
	if policy.Map.Per > 0 {
		home = objects[p.turn/policy.Map.Per%len(objects)]
	} else {
		home = m.emptiest(objects, width)
	}
	part := home
	if bind := policy.Bind; bind.To == ToObject && bind.Level < level && policy.width() == 0 {
		// Levels need not nest: a NUMA domain can be smaller than a cache.
		if parts := m.inside(home, bind.Level); len(parts) > 0 {
			part = m.emptiest(parts, 1)
		}
	}
	if width > 1 && level == topology.Host {
		part = m.roomyPackage(width, home)
	}
	p.cores = m.idlest(part, width)
	p.object = m.holder(p.cores[0], policy.Map.level()).index
	return home, nil
}

// splitEvenly is the default binding. A Go program sizes its runtime to its CPUs, so each rank gets
// as many as it can have alone. With more ranks than cores, the kernel does better than any split.
func splitEvenly(m *machine, o *object, sharers []*process) {
	if m.assigned > len(m.cores) {
		return
	}
	own := map[int]bool{}
	for _, p := range sharers {
		own[p.cores[0]] = true
	}
	// Ranks with other bindings keep their cores.
	free := slices.DeleteFunc(slices.Clone(o.cores), func(core int) bool { return m.load[core] > 0 && !own[core] })
	n := len(sharers)
	for i, p := range sharers {
		if n > len(free) {
			p.CPUs = o.cpus
			continue
		}
		p.cores = free[i*len(free)/n : (i+1)*len(free)/n]
		p.CPUs = m.cpus(p.cores)
	}
}
