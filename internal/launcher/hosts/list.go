// Package hosts reads the lists that name a job's hosts and their slots: --host, hostfiles and
// the allocations of batch systems. A slot is permission to start one rank.
package hosts

import (
	"fmt"
	"strings"
)

// These limits on a list are far above any real machine.
const (
	MaxHosts    = 1 << 17 // It bounds the different hosts in a list, and the names that one node list stands for.
	MaxMentions = 1 << 20 // It bounds the lines of a hostfile, which may name a host once for each slot.
	MaxSlots    = 1 << 20 // It bounds the slots of one host.
	MaxShares   = 1 << 24 // It bounds the hosts that each program of a job may use, added up.
)

// Slots is a count that may depend on a host's cores, which only the host knows.
type Slots struct{ Fixed, PerCore int }

// On returns the count for a host with so many cores.
func (s Slots) On(cores int) int { return s.Fixed + s.PerCore*cores }

func (s Slots) plus(t Slots) Slots { return Slots{s.Fixed + t.Fixed, s.PerCore + t.PerCore} }

var (
	oneSlot     = Slots{Fixed: 1}
	slotPerCore = Slots{PerCore: 1}
)

// A Host is a node and what the job may do with it.
type Host struct {
	Name  string
	User  string // It is for the remote shell, and may be empty.
	Port  int    // It is for the remote shell, and may be 0.
	Slots Slots
	Max   int // It bounds the ranks even when oversubscribing, unless it is 0.

	// implied is set when the host was named once and without a count, so that a wider list
	// knows its slots better.
	implied  bool
	relative relative // It is set if Name starts with +.
}

// A relative host is the nth of a wider list (+nN), or n of its hosts that nothing else names (+e:N; 0 is all).
type relative struct {
	empty bool
	n     int
}

func (h Host) isRelative() bool { return strings.HasPrefix(h.Name, "+") }

// A List holds hosts in the order of their first mention. The zero List is empty.
type List struct {
	Hosts []Host
	// Order has the index in Hosts of every mention.
	Order []int
	// Notices say what was ignored, a line each.
	Notices []string

	path     string   // The list was read from this file.
	excluded []string // These names were written after ^.
	index    map[string]int
}

// find ignores case, as the name service does. Domains count: n.east and n.west are two hosts.
func (l *List) find(name string) (int, bool) {
	i, found := l.index[strings.ToLower(name)]
	return i, found
}

// mention adds a host, or adds its slots to those of earlier mentions. An implied count is worth
// one slot as soon as there is a second mention.
func (l *List) mention(h Host) error {
	if len(l.Order) == MaxMentions {
		return fmt.Errorf("hosts are named more than %d times, which is the limit", MaxMentions)
	}
	i, isNew, err := l.enter(h)
	if err != nil {
		return err
	}
	l.Order = append(l.Order, i)
	if isNew {
		return nil
	}
	known := &l.Hosts[i]
	known.Slots, known.implied = known.counted().plus(h.counted()), false
	if known.Slots.On(1) > MaxSlots {
		return fmt.Errorf("%s has more than %d slots, which is the limit", h.Name, MaxSlots)
	}
	return nil
}

func (h Host) counted() Slots {
	if h.implied {
		return oneSlot
	}
	return h.Slots
}

// enter returns a host's index, appending the host if it is new. Of a known host it merges all
// but the slots.
func (l *List) enter(h Host) (i int, isNew bool, err error) {
	if i, found := l.find(h.Name); found && !h.relative.empty {
		return i, false, l.Hosts[i].merge(h)
	}
	if len(l.Hosts) == MaxHosts {
		return 0, false, fmt.Errorf("there are more than %d hosts, which is the limit", MaxHosts)
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[strings.ToLower(h.Name)] = len(l.Hosts)
	l.Hosts = append(l.Hosts, h)
	return len(l.Hosts) - 1, true, nil
}

func (h *Host) merge(again Host) error {
	switch {
	case !agree(&h.User, again.User):
		return fmt.Errorf("%s has two users, %s and %s; keep one", h.Name, h.User, again.User)
	case !agree(&h.Port, again.Port):
		return fmt.Errorf("%s has two ports, %d and %d; keep one", h.Name, h.Port, again.Port)
	case !agree(&h.Max, again.Max):
		return fmt.Errorf("%s has two values of max_slots, %d and %d; keep one", h.Name, h.Max, again.Max)
	}
	return nil
}

// agree fills in a value that was not given, and reports whether the two now fit together.
func agree[T comparable](known *T, again T) bool {
	var none T
	if *known == none {
		*known = again
	}
	return again == none || again == *known
}
