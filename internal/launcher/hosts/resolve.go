package hosts

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A resolver gives each host of a job's lists its one name. It replaces relative hosts, drops excluded
// ones, and joins the names of this machine.
type resolver struct {
	alias map[string]string // It maps each other name of this machine, in lower case, to its first.
	taken map[string]bool   // +e passes over these hosts.
}

// resolveAll returns lists that hold only plain names, and no Sequence.
func resolveAll(segments []Segment, allocation List, isLocal func(string) bool) ([]Segment, List, error) {
	alias := localAliases(segments, allocation, isLocal)
	forFiles, forNamed := resolver{alias, map[string]bool{}}, resolver{alias, map[string]bool{}}
	allocation, err := forFiles.resolve(allocation, List{})
	if err != nil {
		return nil, List{}, err
	}
	clear(forFiles.taken)
	files := map[string]List{}
	resolved := make([]Segment, len(segments))
	for i, s := range segments {
		file, known := files[s.File.path]
		if !known || s.File.path == "" {
			if file, err = forFiles.resolve(s.File, allocation); err != nil {
				return nil, List{}, fmt.Errorf("%s: %w", s.File.path, err)
			}
			files[s.File.path] = file
		}
		resolved[i].File = file
		wide := firstFilled(file, resolved[0].File, allocation)
		named, err := forNamed.resolve(s.Named, wide)
		if err == nil && len(s.Sequence.Hosts) > 0 {
			clear(forNamed.taken)
			named, err = forNamed.resolve(s.Sequence, firstFilled(named, wide))
		}
		if resolved[i].Named = named; err != nil {
			return nil, List{}, err
		}
	}
	return resolved, allocation, nil
}

func firstFilled(lists ...List) List {
	return lists[max(slices.IndexFunc(lists, func(l List) bool { return len(l.Hosts) > 0 }), 0)]
}

// localAliases leaves out a name that has a user or a port, since that may lead to a container or a tunnel.
func localAliases(segments []Segment, allocation List, isLocal func(string) bool) map[string]string {
	lists, seen := []List{allocation}, map[string]bool{}
	for _, s := range segments {
		if s.File.path == "" || !seen[s.File.path] {
			lists, seen[s.File.path] = append(lists, s.File), true
		}
		lists = append(lists, s.Named, s.Sequence)
	}
	var names []string
	login := map[string]bool{}
	for _, l := range lists {
		for _, h := range l.Hosts {
			if h.User != "" || h.Port != 0 {
				login[strings.ToLower(h.Name)] = true
			} else if isLocal(h.Name) {
				names = append(names, h.Name)
			}
		}
	}
	for _, l := range lists {
		for _, name := range l.excluded {
			if isLocal(name) {
				names = append(names, name)
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return login[strings.ToLower(name)] })
	alias := map[string]string{}
	for _, name := range names {
		alias[strings.ToLower(name)] = names[0]
	}
	return alias
}

func (r resolver) rename(name string) string {
	if first, found := r.alias[strings.ToLower(name)]; found {
		return first
	}
	return name
}

// resolve returns l in plain names. Relative hosts count in wide, which also serves a list that only excludes.
func (r resolver) resolve(l, wide List) (List, error) {
	if len(l.Hosts) == 0 && len(l.excluded) == 0 {
		return l, nil
	}
	if len(wide.Hosts) == 0 {
		wide = List{Hosts: []Host{{Name: "localhost", Slots: slotPerCore}}, Order: []int{0}}
	}
	excluded := map[string]bool{}
	for _, name := range l.excluded {
		excluded[strings.ToLower(r.rename(name))] = true
		r.taken[strings.ToLower(r.rename(name))] = true
	}
	l = firstFilled(l, wide)
	names, err := r.names(l, wide)
	if err != nil {
		return List{}, err
	}
	var plain List
	indexes := make([][]int, len(l.Hosts))
	for i, h := range l.Hosts {
		for _, h.Name = range names[i] {
			if excluded[strings.ToLower(h.Name)] {
				continue
			}
			h.relative = relative{}
			if err := plain.mention(h); err != nil {
				return List{}, err
			}
			indexes[i] = append(indexes[i], plain.Order[len(plain.Order)-1])
		}
	}
	if len(plain.Hosts) == 0 {
		return List{}, errors.New("every host is excluded with ^; name one to use")
	}
	plain.Order = nil
	for _, mention := range l.Order {
		plain.Order = append(plain.Order, indexes[mention]...)
	}
	return plain, nil
}

// names returns the hosts that each entry of l stands for. Those of +e come last, to avoid all the others.
func (r resolver) names(l, wide List) ([][]string, error) {
	names := make([][]string, len(l.Hosts))
	for i, h := range l.Hosts {
		switch {
		case h.relative.empty:
			continue
		case h.isRelative() && h.relative.n >= len(wide.Hosts):
			return nil, fmt.Errorf("there is no host %s: the allocation or the wider list has +n0 to +n%d", h.Name, len(wide.Hosts)-1)
		case h.isRelative():
			h.Name = wide.Hosts[h.relative.n].Name
		}
		names[i] = []string{r.rename(h.Name)}
		r.taken[strings.ToLower(names[i][0])] = true
	}
	next := 0
	for i, h := range l.Hosts {
		if !h.relative.empty {
			continue
		}
		for ; next < len(wide.Hosts) && (h.relative.n == 0 || len(names[i]) < h.relative.n); next++ {
			if name := r.rename(wide.Hosts[next].Name); !r.taken[strings.ToLower(name)] {
				names[i], r.taken[strings.ToLower(name)] = append(names[i], name), true
			}
		}
		if len(names[i]) < max(h.relative.n, 1) {
			return nil, fmt.Errorf("%s: the allocation or the wider list has too few unused hosts left: %d", h.Name, len(names[i]))
		}
	}
	return names, nil
}
