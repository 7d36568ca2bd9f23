// Package api_test guards what a release promises: the names of parameters, components and flags,
// and a doc comment on all that is exported. The module in apicheck guards the Go declarations.
package api_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

var (
	record   = flag.Bool("record", false, "add new names to the record")
	breaking = flag.Bool("breaking", false, "with -record, also drop the names that are gone")
)

// holdToRecord compares facts, one a line, with those in a file.
func holdToRecord(t *testing.T, file string, facts []string) {
	slices.Sort(facts)
	facts = slices.Compact(facts)
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	if gone := without(recorded, facts); len(gone) > 0 && (!*record || !*breaking) {
		t.Fatalf("users rely on these, which are gone:\n  %s\nIf the manual has not promised them, or the changelog has the step, run .ci/api record --breaking",
			strings.Join(gone, "\n  "))
	}
	if *record {
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(facts, "\n")+"\n"), 0o666))
	} else if added := without(facts, recorded); len(added) > 0 {
		t.Fatalf("these are not in the record:\n  %s\nIf they are to be kept for good, run .ci/api record", strings.Join(added, "\n  "))
	}
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(others, s) })
}

func TestMain(m *testing.M) { testjob.Main(m, nil) }

func run(t *testing.T, command string, args ...string) testjob.Result {
	return testjob.Command{Args: append([]string{testjob.Build(t, "cmd/"+command)}, args...)}.Run(t)
}

func runMpiinfo(t *testing.T, args ...string) []byte {
	return []byte(run(t, "mpiinfo", args...).OK().Stdout)
}

// An alias counts as a name, so that a parameter can be renamed if it keeps the old one.
func TestParameters(t *testing.T) {
	var all catalog.Catalog
	require.NoError(t, json.Unmarshal(runMpiinfo(t, "--all", "--json"), &all))
	var facts []string
	for _, framework := range all.Frameworks {
		for _, c := range framework.Components {
			for _, name := range append(c.Aliases, c.Name) {
				facts = append(facts, fmt.Sprintf("%s = %s", framework.Name, name))
			}
		}
	}
	for _, p := range all.Params {
		for _, name := range append(p.Aliases, p.Name) {
			facts = append(facts, name+" "+p.Type)
		}
		if p.Type == "enum" {
			for _, choice := range p.Choices {
				facts = append(facts, fmt.Sprintf("%s = %s (%d)", p.Name, choice.Name, choice.Number))
			}
		}
	}
	holdToRecord(t, "testdata/parameters.txt", facts)
}

var (
	mpiinfoOptions    = regexp.MustCompile(`(?m)(?:^  |, )(--?\w[\w-]*)`)
	mpibenchWorkloads = regexp.MustCompile(`(?m)^  (\w+) `)
)

// The flags of mpirun and oshrun come from their table, and the others from what --help shows.
func TestFlags(t *testing.T) {
	var facts []string
	for _, option := range cmdline.Accepted() {
		facts = append(facts, "mpirun "+option)
	}
	for _, match := range mpiinfoOptions.FindAllSubmatch(runMpiinfo(t, "--help"), -1) {
		option := string(match[1])
		require.NotContains(t, run(t, "mpiinfo", option).Stderr, "unknown option")
		facts = append(facts, "mpiinfo "+option)
	}
	help := run(t, "mpibench", "--help").OK().Stdout
	for _, match := range mpibenchWorkloads.FindAllStringSubmatch(help, -1) {
		if match[1] != "mpirun" { // an example
			facts = append(facts, "mpibench "+match[1])
		}
	}
	facts = append(facts, regexp.MustCompile(`mpibench tune \[-[^]]*]`).FindAllString(help, -1)...)
	holdToRecord(t, "testdata/flags.txt", facts)
}
