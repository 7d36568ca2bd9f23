package catalog

import (
	"fmt"
	"strings"
)

// ompi_info ends its labels in this column, and scripts cut its output accordingly.
const labelWidth = 24

const textWidth = 74

// A page is text with a label at the start of each line.
type page struct{ strings.Builder }

func (p *page) line(label, format string, args ...any) {
	fmt.Fprintf(p, "%*s: %s\n", labelWidth, label, fmt.Sprintf(format, args...))
}

// paragraph writes text under the previous line, wrapped.
func (p *page) paragraph(text string) {
	var line []string
	width := 0
	words := strings.Fields(text)
	for i, word := range words {
		line, width = append(line, word), width+len(word)+1
		if i == len(words)-1 || width+len(words[i+1]) > textWidth {
			fmt.Fprintf(p, "%*s  %s\n", labelWidth, "", strings.Join(line, " "))
			line, width = nil, 0
		}
	}
}

func (c Catalog) pretty() string {
	var p page
	if c.Version != "" && c.Build == nil {
		fmt.Fprintf(&p, "mpiinfo (Starling) %s\n", c.Version)
	} else if c.Version != "" {
		p.line("Starling", "%s", c.Version)
	}
	if c.Build != nil {
		p.line("Go", "%s", c.Build.Go)
		p.line("Platform", "%s", c.Build.Platform)
		p.line("Cgo", "%s", yesOrNo(c.Build.Cgo))
	}
	for _, path := range c.Paths {
		p.line(strings.ToUpper(path.Name[:1])+path.Name[1:], "%s", path.Path)
	}
	for _, f := range c.Frameworks {
		for _, m := range f.Components {
			p.line("MCA "+f.Name, "%s", strings.TrimSpace(fmt.Sprintf("%s (%s) %s", m.Name, m.traits(), m.Help)))
		}
	}
	for _, param := range c.Params {
		p.param(param)
	}
	return p.String()
}

func (m Component) traits() string {
	traits := fmt.Sprintf("priority %d", m.Priority)
	if len(m.Aliases) > 0 {
		traits += ", also called " + strings.Join(m.Aliases, " or ")
	}
	if m.OnlyByName {
		traits += ", only on request"
	}
	return traits
}

func (p *page) param(param Param) {
	synonyms := ""
	if len(param.Aliases) > 0 {
		synonyms = ", synonyms: " + strings.Join(param.Aliases, ", ")
	}
	p.line("MCA "+param.Framework+" "+param.Component, "parameter %q (current value: %q, data source: %s, level: %d %s, type: %s%s)",
		param.Name, param.Value, param.Source, param.Level, levelName(param.Level), param.Type, synonyms)
	p.paragraph(param.Help)
	if param.Accepts != "" {
		p.paragraph("Valid values: " + param.Accepts)
	}
	if param.Value != param.Default {
		p.paragraph(fmt.Sprintf("Default: %q", param.Default))
	}
	if param.Agreed {
		p.paragraph("Must be the same on all ranks.")
	}
}

func levelName(level int) string {
	return []string{"user", "tuner", "dev"}[(level-1)/3] + "/" + []string{"basic", "detail", "all"}[(level-1)%3]
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
