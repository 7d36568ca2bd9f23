package cmdline

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/launch"
	"github.com/starling-mpi/starling/internal/mcatext"
	"github.com/starling-mpi/starling/internal/mpirun/hosts"
	"github.com/starling-mpi/starling/internal/mpirun/placement"
	"github.com/starling-mpi/starling/internal/mpirun/topology"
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
	if len(files) == 0 {
		return errEmpty
	}
	slices.Reverse(files) // within one option, the left file wins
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
func setBinding(p *parser, values []string) error { return p.Policy.SetBinding(values[0]) }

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

func setWidth(p *parser, values []string) (err error) {
	p.Policy.Map.Width = 0
	p.Policy.Width, err = placement.ParseCount(values[0], 1)
	return err
}

func setCores(p *parser, values []string) (err error) {
	p.Rules.Cores, err = topology.ParseList(values[0])
	return err
}

func setDisplay(p *parser, values []string) error {
	for _, item := range list(values[0]) {
		switch strings.ToLower(item) {
		case "map", "map-devel":
			p.DisplayMap = true
		case "bind", "binding", "bindings":
			p.ReportBindings = true
		case "alloc", "allocation":
			p.DisplayAllocation = true
		default:
			return fmt.Errorf("%q is not supported; the choices are map, bind and allocation", item)
		}
	}
	return nil
}

func setStdin(p *parser, values []string) (err error) {
	switch strings.ToLower(values[0]) {
	case "all":
		p.StdinTo = launch.StdinAll
	case "none":
		p.StdinTo = launch.StdinNone
	default:
		if p.StdinTo, err = placement.ParseCount(values[0], 0); err != nil {
			return errors.New("give a rank, all or none")
		}
	}
	return nil
}

func setOutput(p *parser, values []string) error {
	for _, item := range list(values[0]) {
		word, dir, _ := strings.Cut(item, "=")
		switch strings.ToLower(word) {
		case "tag":
			p.Output.Tag = true
		case "timestamp":
			p.Output.Timestamp = true
		case "merge", "merge-stderr-to-stdout":
			p.Output.Merge = true
		case "dir", "directory", "file", "filename":
			if err := setOutputDir(p, []string{dir}); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%q is not supported; the choices are tag, timestamp, merge and dir=DIR", item)
		}
	}
	return nil
}

func setOutputDir(p *parser, values []string) error {
	dir, noCopy := values[0], false
	if i := strings.LastIndexByte(dir, ':'); i >= 0 {
		switch qualifier := strings.ToLower(dir[i+1:]); {
		case qualifier == "nocopy" || qualifier == "copy":
			dir, noCopy = dir[:i], qualifier == "nocopy"
		case strings.Contains(qualifier, "nojobid"):
			return errors.New("nojobid is not supported; the files are DIR/1/rank.RANK/stdout and stderr")
		}
	}
	if p.Output.Dir, p.Output.NoCopy = dir, noCopy; dir == "" {
		return errEmpty
	}
	return nil
}

func setTimeout(p *parser, values []string) error {
	limit, err := ParseTimeout(values[0])
	p.Timeout = &limit
	return err
}

// ParseTimeout reads seconds, or a time with units such as 10m. Zero is no limit.
func ParseTimeout(value string) (time.Duration, error) {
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
