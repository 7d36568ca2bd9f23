package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/mpirun/hosts"
	"github.com/starling-mpi/starling/internal/mpirun/topology"
)

// A Pin is the cores that a rankfile gives to one rank: "1-2", "0:1,3" within package 0, "1:*",
// or several of those with semicolons between them.
type Pin struct {
	rank int
	text string
}

// ParseRankfile reads lines such as "rank 0=nodeA slot=1:0-2". It returns a list that mentions each
// rank's host in turn, and the ranks' cores. name is for messages.
func ParseRankfile(name, text string) (hosts.List, []Pin, error) {
	type entry struct {
		line       int
		host, slot string
	}
	entries := map[int]entry{}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		rank, host, slot, err := parseRankLine(line)
		if earlier, twice := entries[rank]; err == nil && twice {
			err = fmt.Errorf("rank %d was placed on line %d already", rank, earlier.line)
		}
		if err != nil {
			return hosts.List{}, nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		entries[rank] = entry{number, host, slot}
	}
	var list hosts.List
	var pins []Pin
	for rank := range max(len(entries), 1) {
		e, found := entries[rank]
		if !found {
			return hosts.List{}, nil, fmt.Errorf("%s has no line for rank %d; one looks like \"rank %[2]d=nodeA slot=0-1\"", name, rank)
		}
		err := list.Add(e.host)
		if err == nil && (len(list.Order) != rank+1 || list.Hosts[list.Order[rank]].Slots == hosts.Slots{}) {
			err = fmt.Errorf("%q is not one host", e.host)
		}
		if err != nil {
			return hosts.List{}, nil, fmt.Errorf("%s:%d: %w", name, e.line, err)
		}
		pins = append(pins, Pin{rank, e.slot})
	}
	return list, pins, nil
}

func parseRankLine(line string) (rank int, host, slot string, err error) {
	words := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	if len(words) != 7 || !strings.EqualFold(words[0], "rank") || words[2] != "=" || words[5] != "=" ||
		!strings.EqualFold(strings.TrimRight(words[4], "sS"), "slot") {
		return 0, "", "", fmt.Errorf("%q does not have the form \"rank 0=nodeA slot=0-1\"", strings.TrimSpace(line))
	}
	if rank, err = ParseCount(words[1], 0); err != nil {
		return 0, "", "", err
	}
	for part := range strings.SplitSeq(words[6], ";") {
		if _, _, err := parsePinPart(part); err != nil {
			return 0, "", "", err
		}
	}
	return rank, words[3], words[6], nil
}

const wholeHost = -1

// parsePinPart reads [PACKAGE:]CORES. For * the cores are nil.
func parsePinPart(part string) (pkg int, cores []int, err error) {
	pkg = wholeHost
	if first, rest, found := strings.Cut(part, ":"); found {
		if pkg, err = ParseCount(first, 0); err != nil {
			return 0, nil, err
		}
		part = rest
	}
	if part != "*" {
		cores, err = topology.ParseList(part)
	}
	return pkg, cores, err
}

func (p *Pin) cores(m *machine) ([]int, error) {
	var all []int
	for part := range strings.SplitSeq(p.text, ";") {
		cores, err := pinnedCores(m, part)
		if err != nil {
			return nil, fmt.Errorf("rank %d, slot=%s: %w", p.rank, p.text, err)
		}
		all = append(all, cores...)
		slices.Sort(all)
		all = slices.Compact(all)
	}
	return all, nil
}

func pinnedCores(m *machine, part string) ([]int, error) {
	pkg, indexes, err := parsePinPart(part)
	if err != nil {
		return nil, err
	}
	within := m.objects(topology.Host)[0]
	if packages := m.objects(topology.Package); pkg >= len(packages) {
		return nil, errors.New("the host has only " + Quantity(len(packages), "package"))
	} else if pkg != wholeHost {
		within = packages[pkg]
	}
	if indexes == nil {
		return within.cores, nil
	}
	return pick(within.cores, indexes)
}
