package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/params/mcatext"
)

type setter = func(p *parser, values []string) error

var errEmpty = errors.New("the value is empty")

func flag(field func(*parser) *bool) setter {
	return func(p *parser, _ []string) error {
		*field(p) = true
		return nil
	}
}

func text(field func(*parser) *string) setter {
	return func(p *parser, values []string) error {
		if *field(p) = values[0]; values[0] == "" {
			return errEmpty
		}
		return nil
	}
}

// as makes an option short for another with a fixed value.
func as(set setter, value string) setter {
	return func(p *parser, _ []string) error { return set(p, []string{value}) }
}

// param makes an option short for --mca.
func param(name string) setter {
	return func(p *parser, values []string) error { return addParam(p, []string{name, values[0]}) }
}

func setCount(p *parser, values []string) (err error) {
	p.Count, err = placement.ParseCount(values[0], 0)
	return err
}

func addExport(p *parser, values []string) error {
	p.Exports = append(p.Exports, values[0])
	return CheckExport(values[0])
}

// CheckExport refuses what is neither NAME nor NAME=value.
func CheckExport(export string) error {
	if name, _, _ := strings.Cut(export, "="); name == "" || name[0] == '-' || strings.ContainsAny(name, " \t\n") {
		return fmt.Errorf("%q is not a variable's name; write NAME or NAME=value", name)
	}
	return nil
}

func addGlobalExport(p *parser, values []string) error {
	p.GlobalExports = append(p.GlobalExports, values[0]+"="+values[1])
	return CheckExport(values[0])
}

func unsetVariable(p *parser, values []string) error {
	p.Edits = append(p.Edits, protocol.EnvEdit{Name: values[0], Unset: true})
	return CheckExport(values[0])
}

// extendVariable reads NAME[SEPARATOR] VALUE. The separator is a colon unless one is given.
func extendVariable(atStart bool) setter {
	return func(p *parser, values []string) error {
		name, separator, _ := strings.Cut(values[0], "[")
		edit := protocol.EnvEdit{Name: name, Separator: cmp.Or(strings.TrimSuffix(separator, "]"), ":"), After: values[1]}
		if atStart {
			edit.Before, edit.After = edit.After, ""
		}
		if p.Edits = append(p.Edits, edit); strings.Contains(name, "=") {
			return errors.New("the name and the value are two words, as in PATH[:] /opt/bin")
		}
		return CheckExport(name)
	}
}

func setPath(p *parser, values []string) error {
	p.Path = filepath.SplitList(values[0])
	return nil
}

func addParam(p *parser, values []string) error {
	p.Params = append(p.Params, mcatext.Setting{Name: values[0], Value: values[1]})
	return checkParamName(values[0])
}

func checkParamName(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= \t\n") {
		return fmt.Errorf("%q is not a parameter's name; the name and the value are two words, as in --mca btl self,sm", name)
	}
	return nil
}

func addTune(p *parser, values []string) error {
	files := list(values[0])
	slices.Reverse(files) // Within one option, the left file wins.
	p.Tune = append(p.Tune, files...)
	return nil
}

func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
}

func addHosts(p *parser, values []string) error {
	before := len(p.Hosts.Order)
	if err := p.Hosts.Add(values[0]); err != nil {
		return err
	}
	if p.mentions += len(p.Hosts.Order) - before; p.mentions > hosts.MaxMentions {
		return fmt.Errorf("the programs name hosts more than %d times, which is the limit", hosts.MaxMentions)
	}
	return nil
}

func setMapping(p *parser, values []string) error { return p.Policy.SetMapping(values[0], &p.Rules) }
func setRanking(p *parser, values []string) error { return p.Policy.SetRanking(values[0]) }
func setBinding(p *parser, values []string) error { return p.Policy.SetBinding(values[0], &p.Rules) }

func setPerHost(p *parser, values []string) (err error) {
	p.Policy.PerHost, err = placement.ParseCount(values[0], 1)
	return err
}

func setPerPackage(p *parser, values []string) error {
	if _, err := placement.ParseCount(values[0], 1); err != nil {
		return err
	}
	return p.Policy.SetMapping("ppr:"+values[0]+":package", &p.Rules)
}

func setPerObject(p *parser, values []string) error {
	return p.Policy.SetMapping("ppr:"+values[0], &p.Rules)
}

func setWidth(p *parser, values []string) (err error) {
	p.Policy.Map.Width = 0
	p.Policy.Width, err = placement.ParseCount(values[0], 1)
	return err
}

func setCores(p *parser, values []string) (err error) {
	p.Rules.Cores, err = topology.ParseSequence(values[0])
	return err
}

func setStdin(p *parser, values []string) error {
	switch strings.ToLower(values[0]) {
	case "all":
		p.StdinTo = []int{launcher.StdinAll}
	case "none":
		p.StdinTo = []int{launcher.StdinNone}
	default:
		p.StdinTo = nil
		for word := range strings.SplitSeq(values[0], ",") {
			rank, err := placement.ParseCount(word, 0)
			if err != nil {
				return errors.New("give a rank, all or none, or a list such as 0,3")
			}
			p.StdinTo = append(p.StdinTo, rank)
		}
		slices.Sort(p.StdinTo)
		p.StdinTo = slices.Compact(p.StdinTo)
	}
	return nil
}

// setBuffering serves --stream-buffering. A Go program has no buffers but those that it makes itself.
func setBuffering(p *parser, values []string) error {
	if !slices.Contains([]string{"0", "1", "2"}, values[0]) {
		return errors.New("give 0 (none), 1 (lines) or 2 (full)")
	}
	p.Output.Raw = values[0] == "0"
	return nil
}

// checkSignals accepts a list of signals that reach the ranks anyway.
func checkSignals(_ *parser, values []string) error {
	passed := []string{"USR1", "USR2", "ALRM", "TSTP", "CONT", "INT", "TERM", "HUP"}
	for _, name := range list(values[0]) {
		if number, err := strconv.Atoi(name); err == nil {
			name = cmp.Or(unix.SignalName(syscall.Signal(number)), name)
		}
		if !slices.Contains(passed, strings.TrimPrefix(strings.ToUpper(name), "SIG")) {
			return fmt.Errorf("choosing the signals to pass on is not supported; they are always %s", strings.Join(passed, ", "))
		}
	}
	return nil
}

func setSpawnTimeout(p *parser, values []string) error {
	limit, err := ParseTimeout(values[0])
	if err != nil || limit == 0 {
		return err
	}
	return addParam(p, []string{"plm_base_start_timeout", limit.String()})
}

func setTimeout(p *parser, values []string) error {
	limit, err := ParseTimeout(values[0])
	p.Timeout = &limit
	return err
}

var clockTime = regexp.MustCompile(`^(?:(?:(\d{1,4}):)?(\d{1,5}):)?(\d{1,6}):(\d{1,6})$`)

// ParseTimeout reads seconds, a time with units such as 10m, or [[DAYS:]HOURS:]MINUTES:SECONDS. Zero is no limit.
func ParseTimeout(value string) (time.Duration, error) {
	if match := clockTime.FindStringSubmatch(value); match != nil {
		var limit time.Duration
		for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(match[i+1]) // A part that is left out is 0.
			limit += time.Duration(n) * unit
		}
		return limit, nil
	}
	withUnit := value
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		withUnit += "s"
	}
	limit, err := time.ParseDuration(withUnit)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("%q is not a time such as 90 (seconds) or 10m", value)
	}
	return limit, nil
}
