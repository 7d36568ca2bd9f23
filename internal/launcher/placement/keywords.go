package placement

import (
	"errors"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/text/spelling"
)

// levelWords, like the other lists of choices, is in the order in which Open MPI tries abbreviations.
const levelWords = "hwthread, core, l1cache, l2cache, l3cache, numa, package, socket"

// choose returns the keyword that a word stands for, among choices that include the levels.
func choose(kind, word, choices string) (string, error) {
	older := map[string]string{"board": "board", "skt": "socket", "numanode": "numa", "nm": "numa"}
	if keyword, found := older[strings.ToLower(word)]; found {
		return keyword, nil
	}
	return spelling.Keyword(kind, word, choices)
}

func levelOf(keyword string) topology.Level {
	for level := range topology.Host {
		if keyword == level.String() {
			return level
		}
	}
	if keyword == "socket" {
		return topology.Package
	}
	return topology.Host
}

// ParseCount reads a number of ranks or cores that is at least least.
func ParseCount(text string, least int) (int, error) { return hosts.ParseNumber(text, least, MaxRanks) }

// keywords splits "a:b,c" into its words. The first is there even if it is empty. A comma belongs to
// its word if that gives a file's name, or if a digit follows, as in a list of cores.
func keywords(text string) (first string, rest []string) {
	text = strings.TrimSpace(text)
	var words []string
	start := 0
	for i, c := range text {
		if c == ':' || c == ',' && !namesFile(text[start:i]) && strings.IndexAny(text[i+1:min(i+2, len(text))], "0123456789") != 0 {
			words, start = append(words, text[start:i]), i+1
		}
	}
	words = append(words, text[start:])
	return words[0], slices.DeleteFunc(words[1:], func(word string) bool { return word == "" })
}

func namesFile(word string) bool {
	key, _, found := strings.Cut(word[:min(len(word), len("file="))], "=")
	return found && strings.EqualFold(key, "file"[:len(key)])
}

// SetMapping reads the value of --map-by. Some of its modifiers are rules for the whole job.
func (p *Policy) SetMapping(text string, rules *Rules) (err error) {
	first, modifiers := keywords(text)
	if strings.Contains(first, "=") {
		modifiers = append([]string{first}, modifiers...)
	} else if first != "" || len(modifiers) == 0 {
		if modifiers, err = p.setMapper(first, modifiers); err != nil {
			return err
		}
	}
	for _, modifier := range modifiers {
		if err := p.Map.modify(modifier, rules); err != nil {
			return err
		}
	}
	return nil
}

// setMapper returns the words that the mapper leaves.
func (p *Policy) setMapper(word string, rest []string) ([]string, error) {
	keyword, err := choose("mapping", word, "slot, node, seq, rankfile, "+levelWords+", ppr, dist")
	if err != nil {
		return nil, err
	}
	switch by := map[string]Mapper{"slot": BySlot, "node": ByNode, "seq": BySequence, "rankfile": ByRankfile}[keyword]; {
	case by != 0:
		p.Map = Mapping{By: by}
	case keyword == "dist":
		return nil, errors.New("mapping by distance from a device is not supported; use numa, or --cpu-set")
	case keyword == "ppr":
		if p.Map, err = parsePerObject(rest); err != nil {
			return nil, err
		}
		p.PerHost, rest = 0, rest[2:]
	default:
		p.Map = Mapping{By: ByObject, Level: levelOf(keyword)}
	}
	return rest, nil
}

func parsePerObject(words []string) (Mapping, error) {
	if len(words) < 2 {
		return Mapping{}, errors.New("ppr needs a count and an object, as in ppr:2:node")
	}
	per, err := ParseCount(words[0], 1)
	if err != nil {
		return Mapping{}, err
	}
	keyword, err := choose("object", words[1], "node, "+levelWords)
	return Mapping{By: ByObject, Level: levelOf(keyword), Per: per}, err
}

func (m *Mapping) modify(modifier string, rules *Rules) error {
	word, value, _ := strings.Cut(modifier, "=")
	keyword, err := spelling.Keyword("modifier", word,
		"span, oversubscribe, nooversubscribe, nolocal, ordered, pe, pe-list, inherit, noinherit, hwtcpus, corecpus, file, donotlaunch, donotresolve")
	switch keyword {
	case "pe":
		m.Width, err = ParseCount(value, 1)
	case "pe-list":
		rules.Cores, err = topology.ParseSequence(value)
	case "ordered":
		rules.Ordered = true
	case "file":
		if m.File = value; value == "" {
			err = errors.New("file needs a name, as in rankfile:file=ranks")
		}
	case "span":
		m.Span = true
	case "oversubscribe":
		rules.Oversubscribe = Allowed
	case "nooversubscribe":
		rules.Oversubscribe = Forbidden
	case "nolocal":
		rules.NoLocal = true
	case "hwtcpus", "corecpus":
		rules.Threads = keyword == "hwtcpus"
	case "donotlaunch":
		rules.DryRun = true
	case "inherit", "noinherit", "donotresolve": // They concern spawned jobs, and Open MPI's name lookups.
	}
	return err
}

// SetRanking reads the value of --rank-by.
func (p *Policy) SetRanking(text string) error {
	orders := map[string]Order{"slot": HostByHost, "node": AcrossHosts, "fill": Fill, "span": Span}
	first, modifiers := keywords(text)
	keyword, err := choose("ranking", first, "slot, node, fill, span, "+levelWords)
	if err != nil {
		return err
	}
	if p.Rank = (Ranking{Order: orders[keyword]}); p.Rank.Order == 0 {
		p.Rank = Ranking{Order: AcrossObjects, Level: levelOf(keyword), AtLevel: true}
	}
	for _, modifier := range modifiers {
		if keyword, err = spelling.Keyword("modifier", modifier, "fill, span"); err != nil {
			return err
		}
		if p.Rank.AtLevel {
			p.Rank.Order = orders[keyword]
		}
	}
	return nil
}

// SetBinding reads the value of --bind-to. Some of its modifiers are rules for the whole job.
func (p *Policy) SetBinding(text string, rules *Rules) error {
	first, modifiers := keywords(text)
	if first != "" || len(modifiers) == 0 {
		switch keyword, err := choose("binding", first, "none, "+levelWords+", cpu-list"); {
		case err != nil:
			return err
		case keyword == "none":
			p.Bind = Binding{To: ToNothing}
		case keyword == "cpu-list":
			p.Bind = Binding{To: ToObject, Level: topology.Core}
		default:
			p.Bind = Binding{To: ToObject, Level: levelOf(keyword)}
		}
	}
	for _, modifier := range modifiers {
		keyword, err := spelling.Keyword("modifier", modifier, "overload-allowed, no-overload, if-supported, ordered, report")
		switch keyword {
		case "overload-allowed":
			p.Bind.Overload = Allowed
		case "no-overload":
			p.Bind.Overload = Forbidden
		case "if-supported":
			p.Bind.IfSupported = true
		case "ordered":
			rules.Ordered = true
		case "report":
			rules.ReportBindings = true
		default:
			return err
		}
	}
	return nil
}
