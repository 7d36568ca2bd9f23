package mca

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/internal/version"
)

// WriteInfo writes what the mpiinfo command would, but for the components that this program links
// and the values in p. The options are mpiinfo's, such as "--param", "btl", "tcp", "--json".
func WriteInfo(w io.Writer, p *Params, options ...string) error {
	q, err := catalog.ParseQuery(options)
	if err != nil {
		return err
	}
	return p.catalog().Write(w, q)
}

func (p *Params) catalog() catalog.Catalog {
	c := catalog.Catalog{Version: version.Number, Build: describeBuild(), Paths: p.paths()}
	registry.RLock()
	defer registry.RUnlock()
	for _, f := range registry.frameworks {
		c.Frameworks = append(c.Frameworks, f.describe(p))
	}
	slices.SortFunc(c.Frameworks, func(a, b catalog.Framework) int { return cmp.Compare(a.Name, b.Name) })
	for _, d := range sortedParams() {
		c.Params = append(c.Params, d.describe(p))
	}
	groupKey := func(p catalog.Param) string { // A framework's own parameters come first.
		return p.Framework + " " + strings.TrimPrefix(p.Component, catalog.Base)
	}
	slices.SortStableFunc(c.Params, func(a, b catalog.Param) int { return cmp.Compare(groupKey(a), groupKey(b)) })
	return c
}

func describeBuild() *catalog.Build {
	info, ok := debug.ReadBuildInfo()
	return &catalog.Build{
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Cgo:      ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}),
	}
}

func (p *Params) paths() []catalog.Path {
	var paths []catalog.Path
	if program, err := os.Executable(); err == nil {
		bin := filepath.Dir(program)
		prefix := bin
		if filepath.Base(bin) == "bin" {
			prefix = filepath.Dir(bin)
		}
		paths = append(paths, catalog.Path{Name: "prefix", Path: prefix}, catalog.Path{Name: "bindir", Path: bin})
	}
	if p != nil && p.systemDir != "" {
		paths = append(paths, catalog.Path{Name: "sysconfdir", Path: p.systemDir})
	}
	if p != nil && p.userDir != "" {
		paths = append(paths, catalog.Path{Name: "userconfdir", Path: p.userDir})
	}
	return paths
}

func (f *framework) describe(p *Params) catalog.Framework {
	described := catalog.Framework{Name: f.name, Aliases: f.list.decl.aliases, Help: f.help}
	for _, c := range f.components {
		described.Components = append(described.Components, catalog.Component{
			Name: c.name, Aliases: c.aliases, Priority: c.priority.In(p), OnlyByName: c.onlyByName, Help: c.help,
		})
	}
	return described
}

func (d *declaration) describe(p *Params) catalog.Param {
	v := p.value(d)
	described := catalog.Param{
		Name: d.name, Aliases: d.names()[1:], Component: catalog.Base, Type: d.kind, Value: v.text, Source: v.source,
		Default: d.preset.text, Level: d.level, Help: d.help, Agreed: d.agreed,
	}
	if d.accepts != nil {
		described.Accepts = d.accepts()
	}
	described.Framework, _, _ = strings.Cut(d.name, "_")
	f, c := owner(d.name)
	if f != nil {
		described.Framework = f.name
		described.Agreed = d.agreed || f.agreed && d == &f.list.decl
	}
	if c != nil {
		described.Component = c.name
	}
	for _, choice := range d.choices {
		described.Choices = append(described.Choices, catalog.Choice(choice))
	}
	return described
}
