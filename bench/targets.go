package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

//go:embed targets.tsv
var targets string

// A group is a list of workloads that run with the same setting.
type group struct {
	name string
	setting
	workloads []string
	targets   map[string]float64 // The key is a workload.
}

func parseTargets(text string) (groups []group, err error) {
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' {
			continue
		}
		target, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		if len(fields) != 3 || err != nil || !(target > 0) {
			return nil, fmt.Errorf("targets.tsv: line %d: want a group, a workload and a ratio above 0, not %q", i+1, line)
		}
		at := indexOfGroup(groups, fields[0])
		if at < 0 {
			at, groups = len(groups), append(groups, group{name: fields[0], setting: settings[fields[0]], targets: map[string]float64{}})
		}
		g := &groups[at]
		if _, ok := g.targets[fields[1]]; ok {
			return nil, fmt.Errorf("targets.tsv: line %d: %s has %s already", i+1, g.name, fields[1])
		}
		g.workloads, g.targets[fields[1]] = append(g.workloads, fields[1]), target
	}
	return groups, nil
}

// selectGroups returns what the names stand for, or all if there are none. A name is GROUP or GROUP/WORKLOAD.
func selectGroups(all []group, names []string) (selected []group, err error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		name, workload, isRow := strings.Cut(name, "/")
		i := indexOfGroup(all, name)
		if i < 0 {
			return nil, fmt.Errorf("no group is named %q; there are %s", name, groupNames(all))
		}
		g := all[i]
		if isRow {
			if !slices.Contains(g.workloads, workload) {
				return nil, fmt.Errorf("%s has no workload %q; it has %s", name, workload, strings.Join(g.workloads, ", "))
			}
			g.workloads = []string{workload}
		}
		selected = append(selected, g)
	}
	return selected, nil
}

func indexOfGroup(groups []group, name string) int {
	return slices.IndexFunc(groups, func(g group) bool { return g.name == name })
}

func groupNames(groups []group) string {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	return strings.Join(names, ", ")
}
