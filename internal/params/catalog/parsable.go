package catalog

import (
	"fmt"
	"strconv"
	"strings"
)

// facts is text with one fact a line, in fields separated by colons.
type facts struct{ strings.Builder }

// add quotes a value that would otherwise look like more fields or lines.
func (f *facts) add(key string, value any) {
	text := fmt.Sprint(value)
	if strings.ContainsAny(text, ":\n\r") || strings.HasPrefix(text, `"`) {
		text = strconv.Quote(text)
	}
	fmt.Fprintf(f, "%s:%s\n", key, text)
}

func (c Catalog) parsable() string {
	var out facts
	if c.Version != "" {
		out.add("starling:version:full", c.Version)
	}
	if c.Build != nil {
		out.add("build:go", c.Build.Go)
		out.add("build:platform", c.Build.Platform)
		out.add("build:cgo", yesOrNo(c.Build.Cgo))
	}
	for _, p := range c.Paths {
		out.add("path:"+p.Name, p.Path)
	}
	for _, f := range c.Frameworks {
		for _, m := range f.Components {
			key := "mca:" + f.Name + ":" + m.Name + ":"
			out.add(key+"priority", m.Priority)
			out.add(key+"help", m.Help)
			for _, alias := range m.Aliases {
				out.add(key+"alias", alias)
			}
		}
	}
	for _, p := range c.Params {
		out.param(p)
	}
	return out.String()
}

func (f *facts) param(p Param) {
	key := "mca:" + p.Framework + ":" + p.Component + ":param:" + p.Name + ":"
	f.add(key+"value", p.Value)
	f.add(key+"source", p.Source)
	f.add(key+"default", p.Default)
	f.add(key+"level", p.Level)
	f.add(key+"help", p.Help)
	for _, choice := range p.Choices {
		f.add(key+"enumerator:value:"+strconv.Itoa(choice.Number), choice.Name)
	}
	f.add(key+"type", p.Type)
	for _, alias := range p.Aliases {
		f.add(key+"synonym:name", alias)
	}
}
