package manual

import (
	"bytes"
	"encoding/json"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	_ "github.com/starling-mpi/starling/internal/launcher/mpirun" // It declares the launcher's parameters.
	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
)

// foreign has the words that look like Starling's names, but on these pages are not.
var foreign = map[string][]string{
	"docs/messages.md":    {"GobEncode"},
	"docs/parameters.md":  {"btl_tcp_if_inlcude", "KiB"},
	"CHANGELOG.md":        {"GobEncode", "GobDecode", "Crowding"},
	"docs/collectives.md": {"Goexit"},
	"docs/mpirun.md":      {"orte_set_default_slots"},
	"docs/shmem.md":       {"Setenv"},
	"docs/psm2sim.md":     {"Ipeek", "Imrecv"},
	"docs/transports.md":  {"btl_tcp_links"},
}

// goNames returns each exported name in all the ways that a page may write it: Send, Comm.Send and
// mpi.Comm.Send. Qualifiers are the names of packages and types.
func goNames(t *testing.T) (names, qualifiers map[string]bool) {
	names, qualifiers = map[string]bool{}, map[string]bool{}
	for prefix, pkg := range exporting(t) {
		ours := strings.HasPrefix(pkg.Path(), module)
		add := func(parts ...string) {
			for i := 0; i < len(parts) && (ours || i == 0); i++ {
				names[strings.Join(parts[i:], ".")] = true
			}
		}
		qualifiers[prefix] = true
		for _, name := range pkg.Scope().Names() {
			add(prefix, name)
			if object, isType := pkg.Scope().Lookup(name).(*types.TypeName); isType && object.Exported() {
				qualifiers[name] = true
				for _, member := range members(object.Type()) {
					add(prefix, name, member)
				}
			}
		}
	}
	return names, qualifiers
}

func members(t types.Type) (names []string) {
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			names = append(names, method.Obj().Name())
		}
	}
	if s, isStruct := t.Underlying().(*types.Struct); isStruct {
		for field := range s.Fields() {
			names = append(names, field.Name())
		}
	}
	return names
}

// withoutPython leaves out the middle column of the table of calls, whose names are mpi4py's.
func withoutPython(p page) page {
	if p.name == "docs/from-c-and-mpi4py.md" {
		p.prose = regexp.MustCompile(`(?m)^\|[^|\n]*\|[^|\n]*\|([^|\n]*)\|$`).ReplaceAllString(p.prose, "$1")
	}
	return p
}

func TestGoNamesExist(t *testing.T) {
	t.Parallel()
	names, qualifiers := goNames(t)
	pattern := regexp.MustCompile(`^\*?((?:\w+\.)*)([A-Z][a-z][A-Za-z0-9]*)($|[(\[{])`)
	checked := 0
	for _, p := range pages(t) {
		for _, span := range withoutPython(p).spans() {
			match := pattern.FindStringSubmatch(span)
			if match == nil || slices.Contains(foreign[p.name], match[2]) {
				continue
			}
			name := match[1] + match[2]
			if first, _, _ := strings.Cut(name, "."); !qualifiers[first] && first == strings.ToLower(first) {
				name = match[2] // It is a member of some variable.
			}
			assert.True(t, names[name], "%s: nothing public is called %s", p.name, name)
			checked++
		}
	}
	require.Greater(t, checked, 400)
}

// words returns all the code on a page, in blocks or not.
func (p page) words() string {
	all := p.spans()
	for _, b := range p.blocks {
		if b.language != "go" {
			all = append(all, b.text)
		}
	}
	return strings.Join(all, "\n")
}

func TestParametersExist(t *testing.T) {
	var info bytes.Buffer
	var c catalog.Catalog
	require.NoError(t, mca.WriteInfo(&info, nil, "--all", "--json"))
	require.NoError(t, json.Unmarshal(info.Bytes(), &c))
	if !strings.HasPrefix(c.Build.Platform, "linux/") {
		testenv.Missing(t, "only Linux has all components")
	}
	var names, stems []string
	for _, param := range c.Params {
		for _, name := range append(param.Aliases, param.Name) {
			stem, _, _ := strings.Cut(name, "_")
			names, stems = append(names, name), append(stems, stem)
		}
	}
	pattern := regexp.MustCompile(`(?:OMPI_MCA_|^|[^\w/])((?:` + strings.Join(slices.Compact(stems), "|") + `)_[a-z0-9_]+)`)
	for _, p := range pages(t) {
		for _, match := range pattern.FindAllStringSubmatch(p.words(), -1) {
			word := match[1]
			fits := func(name string) bool {
				return name == word || strings.HasSuffix(word, "_") && strings.HasPrefix(name, word)
			}
			if !slices.ContainsFunc(names, fits) && !slices.Contains(foreign[p.name], word) {
				t.Errorf("%s: there is no parameter %s", p.name, word)
			}
		}
	}
}

func TestVariablesExist(t *testing.T) {
	for _, p := range pages(t) {
		for _, name := range regexp.MustCompile(`\b(STARLING|SHMEM)_[A-Z_]+`).FindAllString(p.words(), -1) {
			assert.True(t, inSource(t, "", `"`+name), "%s: no code reads %s", p.name, name)
		}
	}
}

func TestPathsExist(t *testing.T) {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, name))
		return err == nil
	}
	pattern := regexp.MustCompile(`^(?:\./)?(\.?[a-z]+)/[\w./-]*\w$`)
	for _, p := range pages(t) {
		for _, span := range p.spans() {
			if match := pattern.FindStringSubmatch(span); match != nil && match[1] != "bin" && exists(match[1]) {
				assert.True(t, exists(span), "%s: there is no %s", p.name, span)
			}
		}
	}
}

// Commands within the prose may hold placeholders, so they are only parsed.
func TestCommandsInProse(t *testing.T) {
	noFile := func(string) (string, error) { return "./app", nil }
	for _, p := range pages(t) {
		for _, span := range p.spans() {
			span = strings.TrimPrefix(span, "go run ./cmd/")
			words := strings.Fields(strings.ReplaceAll(span, "'", ""))
			switch {
			case strings.HasPrefix(span, "mpirun "), strings.HasPrefix(span, "oshrun "):
				_, err := cmdline.Parse(append(words[1:], "./app"), noFile)
				assert.NoError(t, err, "%s: %s", p.name, span)
			case strings.HasPrefix(span, "go "):
				assert.NoError(t, inspectGo(root, words[1:]), "%s: %s", p.name, span)
			case p.name == "docs/mpirun.md" && regexp.MustCompile(`^--?\w`).MatchString(span):
				if _, err := cmdline.Parse(words[:1], noFile); err != nil {
					assert.NotContains(t, err.Error(), "unknown option", p.name)
				}
			}
		}
	}
	_, err := cmdline.Parse([]string{"--no-such"}, noFile)
	require.ErrorContains(t, err, "unknown option")
}
