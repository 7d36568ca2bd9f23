package mca

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/catalog"
)

var showParams = List("mpi_show_mca_params", nil,
	"have rank 0 print parameters with their sources: all, or any of default, file, api and enviro").
	Check(func(words []string) error { _, err := shownOrigins(words); return err }).Level(2)

var showInfo = String("mpi_show_info", "",
	`have rank 0 describe what the program links: true for everything, or mpiinfo's options, such as "--param btl all"`).
	Check(func(text string) error { _, _, err := infoQuery(text); return err }).Level(2)

// Report returns the text that mpi_show_info and mpi_show_mca_params ask for, which is usually none.
// One rank of a job prints it.
func (p *Params) Report() string {
	var b strings.Builder
	if q, wanted, _ := infoQuery(showInfo.In(p)); wanted { // Load has checked the value.
		if err := p.catalog().Write(&b, q); err != nil {
			fmt.Fprintf(&b, "%s: %v\n", showInfo.Name(), err)
		}
	}
	return b.String() + p.listValues()
}

func infoQuery(text string) (q catalog.Query, wanted bool, err error) {
	options := strings.Fields(bare(text))
	if on, err := parseBool(text); on || bare(text) == "all" {
		options = []string{"--all"}
	} else if err == nil {
		options = nil
	}
	q, err = catalog.ParseQuery(options)
	return q, len(options) > 0, err
}

func (p *Params) listValues() string {
	origins, _ := shownOrigins(showParams.In(p)) // Load has checked the value.
	if len(origins) == 0 {
		return ""
	}
	registry.RLock()
	defer registry.RUnlock()
	var b strings.Builder
	for _, d := range sortedParams() {
		if v := p.value(d); slices.Contains(origins, v.origin) {
			fmt.Fprintf(&b, "%s=%s (%s)\n", d.name, v.text, v.source)
		}
	}
	return b.String()
}

func shownOrigins(words []string) ([]origin, error) {
	var origins []origin
	for _, word := range words {
		switch word = strings.ToLower(word); word {
		case "default":
			origins = append(origins, fromDefault)
		case "file":
			origins = append(origins, fromFile)
		case "api":
			origins = append(origins, fromProgram)
		case "enviro", "env", "environment":
			origins = append(origins, fromEnvironment)
		default:
			on, err := parseBool(word)
			if err != nil && word != "all" {
				return nil, fmt.Errorf("%q is not all, default, file, api or enviro", word)
			}
			if on || word == "all" {
				origins = append(origins, fromDefault, fromFile, fromProgram, fromEnvironment)
			}
		}
	}
	return origins, nil
}

// sortedParams needs the registry's lock.
func sortedParams() []*declaration {
	return slices.SortedFunc(slices.Values(registry.params), func(a, b *declaration) int { return cmp.Compare(a.name, b.name) })
}
