package hosts

import (
	"cmp"
	"fmt"
)

// A Segment is what one program of a job says about hosts. Any list may be empty.
type Segment struct {
	File  List // It comes from --hostfile.
	Named List // It comes from --host.
	// Sequence, from a rankfile or the like, takes the place of Named, in which its relative hosts count.
	Sequence List
}

// A Pool is all the hosts of a job.
type Pool struct {
	Hosts []Host
	// Shares has, for each segment, the hosts that it may use, in its own order.
	Shares [][]Share
	// Order has the index in Hosts of each mention in the lists that the segments use.
	Order []int
	// Unstated is set when nobody named a host, so that the job has this machine and nobody
	// wrote down its slots.
	Unstated bool
}

// A Share is a host, and how many of its slots one segment may take.
type Share struct {
	Host  int
	Slots Slots
}

// Combine works out a job's hosts. --host narrows a hostfile, which narrows the allocation: the
// narrower list chooses the hosts, and the wider one gives the counts that it leaves out. The
// first segment's hostfile serves segments without one, and a segment with no list at all may
// use the hosts of the others. All the names for which isLocal is true are one host.
func Combine(segments []Segment, allocation List, isLocal func(name string) bool) (Pool, error) {
	if err := checkMentions(segments); err != nil {
		return Pool{}, err
	}
	segments, allocation, err := resolveAll(segments, allocation, isLocal)
	if err != nil {
		return Pool{}, err
	}
	b := poolBuilder{granted: map[int]Slots{}}
	common := within(segments[0].File, allocation)
	files := map[*Host]List{} // Segments often name the same file.
	shares := make([][]Share, len(segments))
	var commonShares []Share
	for i, s := range segments {
		switch {
		case i > 0 && len(s.File.Hosts) > 0:
			file := &s.File.Hosts[0]
			if _, known := files[file]; !known {
				files[file] = within(s.File, allocation)
			}
			shares[i], err = b.add(s.Named, files[file])
		case len(s.Named.Hosts) > 0:
			shares[i], err = b.add(s.Named, common)
		case commonShares == nil:
			commonShares, err = b.add(List{}, common)
			shares[i] = commonShares
		default:
			shares[i] = commonShares
		}
		if err != nil {
			return Pool{}, err
		}
	}
	return b.pool(shares)
}

// checkMentions refuses lists that are too long together, before any is copied.
func checkMentions(segments []Segment) error {
	total := 0
	for _, s := range segments {
		total += cmp.Or(len(s.Named.Order), len(s.File.Order))
	}
	if total > MaxShares {
		return fmt.Errorf("the programs' lists name hosts %d times, and the limit is %d; give each its own hosts with -H", total, MaxShares)
	}
	return nil
}

// within returns narrow with what it leaves out filled in from wide, or wide if narrow is empty.
func within(narrow, wide List) List {
	if len(narrow.Hosts) == 0 {
		return wide
	}
	filled := make([]Host, len(narrow.Hosts))
	for i, h := range narrow.Hosts {
		if j, found := wide.find(h.Name); found {
			known := wide.Hosts[j]
			h.User, h.Port, h.Max = cmp.Or(h.User, known.User), cmp.Or(h.Port, known.Port), cmp.Or(h.Max, known.Max)
			if h.implied {
				h.Slots = known.Slots
			}
		}
		filled[i] = h
	}
	narrow.Hosts = filled
	return narrow
}

// A poolBuilder adds up the slots that --host options grant, across segments. Slots from a file
// or an allocation describe the host, so they count once however many segments use them.
type poolBuilder struct {
	List
	granted map[int]Slots
}

// add enters the hosts of one segment.
func (b *poolBuilder) add(named, wide List) ([]Share, error) {
	list := within(named, wide)
	var shares []Share
	for _, h := range list.Hosts {
		i, _, err := b.enter(h)
		if err != nil {
			return nil, err
		}
		total := h.Slots
		if _, described := wide.find(h.Name); len(named.Hosts) > 0 && (!h.implied || !described) {
			total = b.granted[i].plus(h.Slots)
			b.granted[i] = total
		}
		if slots := &b.Hosts[i].Slots; cmp.Or(total.PerCore-slots.PerCore, total.Fixed-slots.Fixed) > 0 {
			*slots = total
		}
		shares = append(shares, Share{i, h.Slots})
	}
	for _, mention := range list.Order {
		b.Order = append(b.Order, shares[mention].Host)
	}
	return shares, nil
}

// pool gives all hosts to the segments that have none.
func (b *poolBuilder) pool(shares [][]Share) (Pool, error) {
	pool := Pool{Hosts: b.Hosts, Shares: shares, Order: b.Order}
	if len(pool.Hosts) == 0 {
		pool.Hosts, pool.Order, pool.Unstated = []Host{{Name: "localhost", Slots: slotPerCore}}, []int{0}, true
	}
	everything := make([]Share, len(pool.Hosts))
	for i, h := range pool.Hosts {
		everything[i] = Share{i, h.Slots}
	}
	total := 0
	for i := range shares {
		if shares[i] == nil {
			shares[i] = everything
		}
		total += len(shares[i])
	}
	if total > MaxShares {
		return Pool{}, fmt.Errorf("%d programs may use %d hosts between them, and the limit is %d; give each its own hosts with -H",
			len(shares), total, MaxShares)
	}
	return pool, nil
}
