package placement

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/mpirun/topology"
	"github.com/starling-mpi/starling/internal/spelling"
)

const levelWords = "hwthread, core, l1cache, l2cache, l3cache, numa, package, socket"

func parseLevel(word string) (topology.Level, bool) {
	for level := range topology.Host + 1 {
		if word == level.String() {
			return level, true
		}
	}
	if word == "board" {
		return topology.Host, true
	}
	return topology.Package, word == "socket"
}

// ParseCount reads a number of ranks or cores that is at least least.
func ParseCount(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > MaxRanks {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, MaxRanks)
	}
	return n, nil
}

// keywords splits "a:b,c" into its words, in lower case. The first is there even if it is empty.
// A comma that a digit follows belongs to a list of cores.
func keywords(text string) (first string, rest []string) {
	text = strings.ToLower(strings.TrimSpace(text))
	var words []string
	start := 0
	for i, c := range text {
		if c == ':' || c == ',' && strings.IndexAny(text[i+1:min(i+2, len(text))], "0123456789") != 0 {
			words, start = append(words, text[start:i]), i+1
		}
	}
	words = append(words, text[start:])
	return words[0], words[1:]
}

func unknown(kind, word, choices string) error {
	if near, found := spelling.Nearest(word, strings.Split(choices, ", ")); found {
		return fmt.Errorf("unknown %s %q; did you mean %s?", kind, word, near)
	}
	return fmt.Errorf("unknown %s %q; the choices are %s", kind, word, choices)
}

// SetMapping reads the value of --map-by. Some of its modifiers are rules for the whole job.
func (p *Policy) SetMapping(text string, rules *Rules) (err error) {
	first, modifiers := keywords(text)
	level, isLevel := parseLevel(first)
	switch {
	case first == "" && len(modifiers) > 0:
	case first == "slot":
		p.Map = Mapping{By: BySlot}
	case first == "node":
		p.Map = Mapping{By: ByNode}
	case first == "seq":
		p.Map = Mapping{By: BySequence}
	case first == "ppr":
		if p.Map, err = parsePerObject(modifiers); err != nil {
			return err
		}
		p.PerHost, modifiers = 0, modifiers[2:]
	case first == "rankfile":
		return errors.New("give the file as --rankfile FILE")
	case first == "dist":
		return errors.New("mapping by distance from a device is not supported; use numa, or --cpu-set")
	case strings.HasPrefix(first, "pe-list="):
		modifiers = append(modifiers, first)
	case isLevel:
		p.Map = Mapping{By: ByObject, Level: level}
	default:
		return unknown("mapping", first, "slot, node, seq, ppr, "+levelWords)
	}
	for _, modifier := range modifiers {
		if err := p.Map.modify(modifier, rules); err != nil {
			return err
		}
	}
	return nil
}

func parsePerObject(words []string) (Mapping, error) {
	if len(words) < 2 {
		return Mapping{}, errors.New("ppr needs a count and an object, as in ppr:2:node")
	}
	per, err := ParseCount(words[0], 1)
	if err != nil {
		return Mapping{}, err
	}
	level, isLevel := parseLevel(words[1])
	if !isLevel {
		return Mapping{}, unknown("object", words[1], "node, "+levelWords)
	}
	return Mapping{By: ByObject, Level: level, Per: per}, nil
}

func (m *Mapping) modify(modifier string, rules *Rules) (err error) {
	word, value, _ := strings.Cut(modifier, "=")
	switch word {
	case "pe":
		m.Width, err = ParseCount(value, 1)
	case "pe-list":
		rules.Cores, err = topology.ParseList(value)
	case "span":
		m.Span = true
	case "oversubscribe":
		rules.Oversubscribe = Allowed
	case "nooversubscribe":
		rules.Oversubscribe = Forbidden
	case "nolocal":
		rules.NoLocal = true
	case "hwtcpus", "corecpus":
		rules.Threads = word == "hwtcpus"
	case "inherit", "noinherit": // they concern jobs that this one spawns
	default:
		err = unknown("modifier", word, "pe, pe-list, span, oversubscribe, nooversubscribe, nolocal, hwtcpus, corecpus")
	}
	return err
}

// SetRanking reads the value of --rank-by.
func (p *Policy) SetRanking(text string) error {
	orders := map[string]Order{"slot": HostByHost, "node": AcrossHosts, "fill": Fill, "span": Span}
	first, modifiers := keywords(text)
	p.Rank = Ranking{Order: orders[first]}
	if p.Rank.Order == 0 {
		level, isLevel := parseLevel(first)
		if !isLevel {
			return unknown("ranking", first, "slot, node, fill, span, "+levelWords)
		}
		p.Rank = Ranking{Order: AcrossObjects, Level: level, AtLevel: true}
	}
	for _, modifier := range modifiers {
		if modifier != "fill" && modifier != "span" {
			return unknown("modifier", modifier, "fill, span")
		}
		if p.Rank.AtLevel {
			p.Rank.Order = orders[modifier]
		}
	}
	return nil
}

// SetBinding reads the value of --bind-to.
func (p *Policy) SetBinding(text string) error {
	first, modifiers := keywords(text)
	level, isLevel := parseLevel(first)
	switch {
	case first == "" && len(modifiers) > 0:
	case first == "none":
		p.Bind = Binding{To: ToNothing}
	case first == "cpu-list":
		p.Bind = Binding{To: ToObject, Level: topology.Core}
	case isLevel:
		p.Bind = Binding{To: ToObject, Level: level}
	default:
		return unknown("binding", first, "none, "+levelWords)
	}
	for _, modifier := range modifiers {
		switch modifier {
		case "overload-allowed", "overload":
			p.Bind.Overload = Allowed
		case "no-overload":
			p.Bind.Overload = Forbidden
		case "if-supported":
			p.Bind.IfSupported = true
		case "ordered": // cores are always taken in order
		default:
			return unknown("modifier", modifier, "overload-allowed, no-overload, if-supported")
		}
	}
	return nil
}
