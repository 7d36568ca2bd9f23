package mca

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/mcatext"
)

// A Setting is a value for a parameter, as text.
type Setting struct {
	Name, Value string // They are written as after --mca.
	Source      string // It tells messages where the setting was written, and may be empty.
}

// Sources is what [Load] reads, besides the files that these lead it to.
type Sources struct {
	Program []Setting // They come from mpi.WithParam, and a later one wins.
	Environ []string  // It has the form of os.Environ. Load looks at no other environment.
	Log     io.Writer // It gets each line of FRAMEWORK_base_verbose in one Write. Nil means standard error.
}

// Params holds a value for every declared parameter, and never changes. In a nil *Params, and for a
// parameter declared after [Load], the value is the default.
type Params struct {
	values   []*value // They are indexed by declaration.index.
	warnings []string
	log      *log.Logger // It keeps the lines of concurrent callers whole.

	systemDir, userDir string // Starling's own files are looked for here.
}

// An origin is a kind of source, as mpi_show_mca_params tells them apart.
type origin int

const (
	fromDefault origin = iota
	fromFile
	fromProgram
	fromEnvironment // This includes the command line.
)

type sourced struct {
	Setting
	origin origin
}

// Load reads every source and validates every declared parameter. From the weakest, the sources are
// the defaults, the system's file, the user's file, mpirun's --tune files, Sources.Program,
// OMPI_MCA_NAME variables and mpirun's --mca. Only the value that wins has to be valid.
func Load(src Sources) (*Params, error) {
	registry.RLock()
	defer registry.RUnlock()
	p := &Params{}
	if src.Log != nil {
		p.log = log.New(src.Log, "", 0)
	}
	settings, err := p.gather(src)
	if err != nil {
		return nil, err
	}
	if err := p.resolve(settings); err != nil {
		return nil, err
	}
	for _, f := range registry.frameworks {
		p.warn(f.notices(p)...)
	}
	return p, nil
}

// gather returns the settings of all sources, weakest first.
func (p *Params) gather(src Sources) ([]sourced, error) {
	env := src.Environ
	p.systemDir, p.userDir = configDirs(env)
	commandLine, tuned, err := mcatext.HandedOver(env)
	if err != nil {
		return nil, err
	}
	direct := slices.Concat(
		label(tuned, fromFile, "--tune file"),
		label(src.Program, fromProgram, "mpi.WithParam"),
		label(mcatext.FromVariables(env), fromEnvironment, ""),
		label(commandLine, fromEnvironment, "command line"),
	)
	files, err := p.readFiles(env, direct)
	return append(label(files, fromFile, ""), direct...), err
}

func label[S Setting | mcatext.Setting](settings []S, o origin, defaultSource string) []sourced {
	labelled := make([]sourced, len(settings))
	for i := range settings {
		s := Setting(settings[i])
		name := strings.ToLower(strings.TrimSpace(s.Name))
		labelled[i] = sourced{Setting{name, s.Value, cmp.Or(s.Source, defaultSource)}, o}
	}
	return labelled
}

func (p *Params) resolve(settings []sourced) error {
	winners := make([]*sourced, len(registry.params))
	unknown := map[string]bool{}
	for _, s := range slices.Backward(settings) {
		d := lookUp(s.Name)
		switch {
		case d != nil && winners[d.index] == nil:
			winners[d.index] = &s
		case d == nil && !unknown[s.Name]:
			unknown[s.Name] = true
			if meant, ok := nearMiss(s.Name); ok {
				p.warn(fmt.Sprintf("unknown parameter %s (%s) is ignored; did you mean %s?", s.Name, s.Source, meant))
			}
		}
	}
	var errs []error
	p.values = make([]*value, len(winners))
	for i, s := range winners {
		if s == nil {
			p.values[i] = &registry.params[i].preset
			continue
		}
		v, err := registry.params[i].parse(s.Value)
		if err != nil {
			errs = append(errs, fmt.Errorf("parameter %s = %.200q (%s): %w", s.Name, s.Value, s.Source, err))
		}
		v.source, v.origin = s.Source, s.origin
		p.values[i] = &v
	}
	return errors.Join(errs...)
}

func (p *Params) warn(warnings ...string) { p.warnings = append(p.warnings, warnings...) }

func (p *Params) value(d *declaration) *value {
	if p == nil || d.index >= len(p.values) {
		return &d.preset
	}
	return p.values[d.index]
}

// Warnings returns what the user should hear once a job: names that nearly match a parameter, and
// components of Open MPI that a list names in vain. Each is one line with no newline.
func (p *Params) Warnings() []string {
	if p == nil {
		return nil
	}
	return slices.Clone(p.warnings)
}

// Agreed returns the parameters that must be the same on all ranks, sorted by name. Equal values
// have equal text however they were spelled; the sources may differ.
func (p *Params) Agreed() []Setting {
	registry.RLock()
	defer registry.RUnlock()
	agreed := make([]Setting, 0, len(registry.params)/2)
	for _, d := range registry.params {
		if v := p.value(d); d.agreed {
			agreed = append(agreed, Setting{d.name, v.text, v.source})
		}
	}
	for _, f := range registry.frameworks {
		if f.agreed {
			chosen, _ := f.choose(p)
			agreed = append(agreed, Setting{f.name, joinList(componentNames(chosen)), f.list.Source(p)})
		}
	}
	slices.SortFunc(agreed, func(a, b Setting) int { return cmp.Compare(a.Name, b.Name) })
	return agreed
}

func (p *Params) logLine(line string) {
	if p == nil || p.log == nil {
		fmt.Fprintln(os.Stderr, line)
		return
	}
	p.log.Println(line)
}
