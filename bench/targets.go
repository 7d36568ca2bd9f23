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

// A group is a list of workloads that run in one job, with the same settings.
type group struct {
	name      string
	workloads []string
	targets   []float64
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
			at, groups = len(groups), append(groups, group{name: fields[0]})
		}
		g := &groups[at]
		g.workloads, g.targets = append(g.workloads, fields[1]), append(g.targets, target)
	}
	return groups, nil
}

// selectGroups returns the named groups, or all if none is named.
func selectGroups(all []group, names []string) (selected []group, err error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		i := indexOfGroup(all, name)
		if i < 0 {
			return nil, fmt.Errorf("no group is named %q; there are %s", name, groupNames(all))
		}
		selected = append(selected, all[i])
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
