package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// A mapper gives each process a host.
type mapper struct {
	Request
	machines []*machine // Each host has an entry here, in slots and in used. It is nil where the hardware is unknown.
	slots    []int
	used     []int
	total    int
	mention  int // It is the first entry of Pool.Order that no process has taken.
	notices  []string
}

// A capacity is what one host can do for one program.
type capacity struct {
	host  int
	free  int // This many slots are free.
	fit   int // There are processors for this many of those.
	room  int // max_slots allows this many more.
	taken int
}

func newMapper(r Request, machines []*machine) *mapper {
	n := len(r.Pool.Hosts)
	m := &mapper{Request: r, machines: machines, slots: make([]int, n), used: make([]int, n)}
	for i, h := range r.Pool.Hosts {
		if r.usable(i) {
			m.slots[i] = min(h.Slots.On(m.cores(i)), cmp.Or(h.Max, MaxRanks))
		}
	}
	return m
}

func (m *mapper) cores(host int) int {
	if m.machines == nil || m.machines[host] == nil {
		return 0
	}
	return len(m.machines[host].cores)
}

func (m *mapper) objects(host int, level topology.Level) int {
	if level == topology.Host {
		return 1
	}
	return len(m.machines[host].objects(level))
}

// mapAll returns the processes of each program, host by host.
func (m *mapper) mapAll() ([][]*process, error) {
	apps := make([][]*process, len(m.Apps))
	for i, app := range m.Apps {
		capacities := m.capacities(i)
		if len(capacities) == 0 {
			return nil, m.noHosts()
		}
		var err error
		if app.Policy.Map.By == BySequence {
			apps[i], err = m.inSequence(i, capacities)
		} else if err = m.share(app, capacities); err == nil {
			apps[i] = m.start(i, capacities)
		}
		if err != nil {
			return nil, m.inApp(i, err)
		}
		for _, o := range capacities {
			if m.cores(o.host) > 0 {
				m.machines[o.host].reserved += o.taken * max(app.Policy.width(), 1)
			}
		}
	}
	if m.Pool.Unstated && m.Rules.Oversubscribe == 0 && m.total > m.slots[0] {
		m.notices = append(m.notices, fmt.Sprintf("%d ranks share %s (--oversubscribe hides this notice)",
			m.total, Quantity(m.slots[0], "core")))
	}
	return apps, nil
}

func (m *mapper) inApp(app int, err error) error {
	if len(m.Apps) == 1 {
		return err
	}
	return fmt.Errorf("program %d of %d, after %s: %w", app+1, len(m.Apps), Quantity(m.total, "rank"), err)
}

func (r Request) noHosts() error {
	if r.Rules.NoLocal {
		return errors.New("--nolocal leaves no host with a slot; name other hosts with --host or --hostfile")
	}
	return errors.New("no host has a slot; give one a count above 0")
}

func (m *mapper) capacities(app int) []*capacity {
	var capacities []*capacity
	for _, share := range m.Pool.Shares[app] {
		h, cores := share.Host, m.cores(share.Host)
		if !m.usable(h) || share.Slots.On(1) == 0 {
			continue
		}
		o := &capacity{
			host: h,
			free: max(min(share.Slots.On(cores), m.slots[h]-m.used[h]), 0),
			room: cmp.Or(m.Pool.Hosts[h].Max, MaxRanks) - m.used[h],
		}
		o.fit = min(o.free, m.fit(m.Apps[app], share))
		capacities = append(capacities, o)
	}
	return capacities
}

// fit returns how many of a program's processes a host has processors for. A quota counts only where
// nobody gave a number.
func (m *mapper) fit(app App, share hosts.Share) int {
	if m.cores(share.Host) == 0 {
		return MaxRanks
	}
	n, machine, width := MaxRanks, m.machines[share.Host], app.Policy.width()
	if width > 0 {
		n = machine.fits(width, homeLevel(app.Policy))
	}
	if machine.quota > 0 && app.Count == 0 && share.Slots.Fixed == 0 {
		n = min(n, max((machine.quota-machine.reserved)/max(width, 1), 1))
	}
	return n
}

func (m *mapper) mayOversubscribe() bool {
	return m.Rules.Oversubscribe == Allowed || m.Rules.Oversubscribe == 0 && m.Pool.Unstated
}

// share decides how many processes each host takes.
func (m *mapper) share(app App, capacities []*capacity) error {
	if app.Policy.SetsCount() {
		return m.shareByQuota(app, capacities)
	}
	fit, free := func(o *capacity) int { return o.fit }, func(o *capacity) int { return o.free }
	// If no process fits, binding says why.
	count := cmp.Or(app.Count, sum(capacities, fit), min(sum(capacities, free), 1))
	if count == 0 {
		return errors.New("no slot is left; give it a count with -n, and add slots or --oversubscribe")
	}
	if err := m.checkSize(count); err != nil {
		return err
	}
	left := distribute(count, capacities, fit, m.perTurn(app.Policy.Map))
	left = distribute(left, capacities, free, func(*capacity) int { return 1 })
	if left > 0 && !m.mayOversubscribe() {
		return fmt.Errorf("%s wanted, but the hosts have %s (%s); add hosts or slots, or --oversubscribe",
			Quantity(count, "rank"), Quantity(count-left, "free slot"), m.describe(capacities))
	}
	if left = distribute(left, capacities, func(o *capacity) int { return o.room }, func(*capacity) int { return 1 }); left > 0 {
		return fmt.Errorf("%s wanted, but max_slots allows %d (%s); add hosts, or raise max_slots",
			Quantity(count, "rank"), count-left, m.describe(capacities))
	}
	return nil
}

// shareByQuota serves ppr and -N.
func (m *mapper) shareByQuota(app App, capacities []*capacity) error {
	p := app.Policy
	quota := func(o *capacity) int {
		if p.PerHost > 0 {
			return p.PerHost
		}
		return p.Map.Per * m.objects(o.host, p.Map.level())
	}
	count := cmp.Or(app.Count, sum(capacities, quota))
	if err := m.checkSize(count); err != nil {
		return err
	}
	if left := distribute(count, capacities, quota, m.perTurn(p.Map)); left > 0 {
		return fmt.Errorf("%s wanted, but -N or ppr allows %d (%s); raise it, add hosts or lower -n",
			Quantity(count, "rank"), count-left, m.describe(capacities))
	}
	for _, o := range capacities {
		switch h := m.Pool.Hosts[o.host]; {
		case o.taken > o.room:
			return fmt.Errorf("-N or ppr puts %s on %s, but its max_slots is %d", Quantity(m.used[o.host]+o.taken, "rank"), h.Name, h.Max)
		case o.taken > o.free && !m.mayOversubscribe():
			return fmt.Errorf("-N or ppr puts %s on %s, which has %s; add slots, or --oversubscribe",
				Quantity(o.taken, "rank"), h.Name, Quantity(o.free, "free slot"))
		}
	}
	return nil
}

func (m *mapper) checkSize(count int) error {
	if m.total+count > MaxRanks {
		return fmt.Errorf("the job would have %d ranks, and the limit is %d", m.total+count, MaxRanks)
	}
	return nil
}

// perTurn says how many processes a host takes at each of its turns.
func (m *mapper) perTurn(mapping Mapping) func(*capacity) int {
	return func(o *capacity) int {
		switch {
		case mapping.By == ByNode:
			return 1
		case mapping.Span:
			return m.objects(o.host, mapping.level())
		}
		return MaxRanks
	}
}

// distribute hands out count processes in turns, passing over hosts that have reached their limit, and
// returns how many are left.
func distribute(count int, capacities []*capacity, limit, perTurn func(*capacity) int) int {
	open := slices.Clone(capacities)
	for count > 0 && len(open) > 0 {
		for _, o := range open {
			n := max(min(count, perTurn(o), limit(o)-o.taken), 0)
			o.taken, count = o.taken+n, count-n
		}
		open = slices.DeleteFunc(open, func(o *capacity) bool { return o.taken >= limit(o) })
	}
	return count
}

func sum(capacities []*capacity, of func(*capacity) int) (total int) {
	for _, o := range capacities {
		total += of(o)
	}
	return total
}

// describe lists what the first few hosts took.
func (m *mapper) describe(capacities []*capacity) string {
	const shown = 4
	var items []string
	for _, o := range capacities[:min(len(capacities), shown)] {
		items = append(items, fmt.Sprintf("%s:%d", m.Pool.Hosts[o.host].Name, o.taken))
	}
	if len(capacities) > shown {
		items = append(items, fmt.Sprintf("and %d more", len(capacities)-shown))
	}
	return strings.Join(items, ", ")
}

func (m *mapper) start(app int, capacities []*capacity) []*process {
	var processes []*process
	for _, o := range capacities {
		for turn := range o.taken {
			processes = append(processes, &process{Rank: Rank{Host: o.host, App: app}, turn: turn})
		}
		m.used[o.host] += o.taken
	}
	m.total += len(processes)
	return processes
}

// inSequence starts one process for each mention of a host, going on where the last program stopped.
func (m *mapper) inSequence(app int, capacities []*capacity) ([]*process, error) {
	byHost := map[int]*capacity{}
	for _, o := range capacities {
		byHost[o.host] = o
	}
	count := m.Apps[app].Count
	var processes []*process
	for ; m.mention < len(m.Pool.Order) && (count == 0 || len(processes) < count); m.mention++ {
		o := byHost[m.Pool.Order[m.mention]]
		if o == nil {
			continue
		}
		if h := m.Pool.Hosts[o.host]; o.taken == o.room {
			return nil, fmt.Errorf("%s is named more often than its max_slots of %d allows", h.Name, h.Max)
		}
		p := &process{Rank: Rank{Host: o.host, App: app}, turn: o.taken}
		if m.Pins != nil && m.Pins[m.mention].text != "" {
			p.pin = &m.Pins[m.mention]
		}
		processes = append(processes, p)
		o.taken++
		m.used[o.host]++
	}
	if len(processes) < max(count, 1) {
		return nil, fmt.Errorf("%s wanted, one for each line that names a host, but the list has %s",
			Quantity(max(count, 1), "rank"), Quantity(len(processes), "line"))
	}
	if err := m.checkSize(len(processes)); err != nil {
		return nil, err
	}
	m.total += len(processes)
	return processes, nil
}
