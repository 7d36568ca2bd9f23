package placement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/text/textfile"
)

// A Pin is the cores that a rankfile gives to one rank: "1-2", "0:1,3" within package 0, "1:*" or "P1" for
// all of package 1, or several of those with semicolons between them.
type Pin struct {
	rank int
	text string // It is empty if the line names no cores.
}

// ReadRankfile is ParseRankfile for the file at path.
func ReadRankfile(path string, size int) (hosts.List, []Pin, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return hosts.List{}, nil, fmt.Errorf("rankfile: %w", err)
	}
	return ParseRankfile(path, text, size)
}

// ParseRankfile reads lines such as "rank 0=nodeA slot=1:0-2". It returns a list that mentions each
// rank's host in turn, and the ranks' cores. name is for messages. If size is not 0, later ranks are left out.
func ParseRankfile(name, text string, size int) (hosts.List, []Pin, error) {
	type entry struct {
		line       int
		host, slot string
	}
	var list hosts.List
	entries := map[int]entry{}
	number := 0
	for line := range strings.Lines(hosts.Uncommented(text)) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		rank, host, slot, loose, err := parseRankLine(line)
		if loose != "" && list.Notices == nil { // Open MPI passes over them.
			list.Notices = []string{fmt.Sprintf("%s:%d: %.40q is ignored; a list of cores has no spaces, and a comment starts with #", name, number, loose)}
		}
		if earlier, twice := entries[rank]; err == nil && twice {
			err = fmt.Errorf("rank %d was placed on line %d already", rank, earlier.line)
		}
		if err != nil {
			return hosts.List{}, nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		entries[rank] = entry{number, host, slot}
	}
	var pins []Pin
	for rank := range cmp.Or(size, len(entries), 1) {
		e, found := entries[rank]
		if !found {
			return hosts.List{}, nil, fmt.Errorf("%s has no line for rank %d; one looks like \"rank %[2]d=nodeA slot=0-1\"", name, rank)
		}
		err := list.Add(e.host)
		if err == nil && (len(list.Order) != rank+1 || strings.HasPrefix(strings.ToLower(e.host), "+e") || strings.Contains(e.host, "^") ||
			list.Hosts[list.Order[rank]].Slots == hosts.Slots{}) {
			err = fmt.Errorf("%q is not one host", e.host)
		}
		if err != nil {
			return hosts.List{}, nil, fmt.Errorf("%s:%d: %w", name, e.line, err)
		}
		pins = append(pins, Pin{rank, e.slot})
	}
	return list, pins, nil
}

var rankLine = regexp.MustCompile(`(?i)^\s*rank\s+(\S+?)\s*=\s*([^\s=]+)(?:\s+slots?\s*=\s*([^\s=]+)(?:\s+([^\s=][^=]*?))?)?\s*$`)

func parseRankLine(line string) (rank int, host, slot, loose string, err error) {
	match := rankLine.FindStringSubmatch(line)
	if match == nil {
		return 0, "", "", "", fmt.Errorf("%q does not have the form \"rank 0=nodeA slot=0-1\"", strings.TrimSpace(line))
	}
	if rank, err = ParseCount(match[1], 0); err != nil {
		return 0, "", "", "", err
	}
	if match[3] != "" && len(pinParts(match[3])) == 0 {
		return 0, "", "", "", fmt.Errorf("slot=%s names no core", match[3])
	}
	for _, part := range pinParts(match[3]) {
		if _, _, err := parsePinPart(part); err != nil {
			return 0, "", "", "", err
		}
	}
	return rank, match[2], match[3], match[4], nil
}

// nextPackage finds the comma in "0:0-1,1:0-1".
var nextPackage = regexp.MustCompile(`(:[^:;]*),([^:;,]+:)`)

func pinParts(text string) []string {
	for range 2 { // Neighbouring matches overlap at a colon.
		text = nextPackage.ReplaceAllString(text, "$1;$2")
	}
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ';' })
}

// parsePinPart reads CORES, [p]PACKAGES:[c]CORES or pPACKAGES, where s is as good as p. Cores count within
// each of the packages, or within the host if those are nil. Nil cores are all.
func parsePinPart(part string) (packages, cores []int, err error) {
	first, rest, found := strings.Cut(part, ":")
	if numbers := strings.TrimLeft(first, "ps"); found || numbers != first {
		if numbers != "*" || found {
			packages, err = topology.ParseList(numbers)
		}
		if err != nil || !found {
			return packages, nil, err
		}
		part = strings.TrimPrefix(rest, "c")
	}
	if part != "*" {
		cores, err = topology.ParseList(part)
	}
	return packages, cores, err
}

func (p *Pin) cores(m *machine) ([]int, error) {
	var all []int
	for _, part := range pinParts(p.text) {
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

func pinnedCores(m *machine, part string) (all []int, err error) {
	numbers, indexes, err := parsePinPart(part)
	if err != nil {
		return nil, err
	}
	within := m.objects(topology.Host)
	if numbers != nil {
		packages := m.objects(topology.Package)
		if within, err = pick(packages, numbers); err != nil {
			return nil, errors.New("the host has only " + Quantity(len(packages), "package"))
		}
	}
	for _, o := range within {
		cores := o.cores
		if indexes != nil {
			if cores, err = pick(cores, indexes); err != nil {
				return nil, err
			}
		}
		all = append(all, cores...)
	}
	return all, nil
}
