// Package outside_test uses Starling from outside the checkout: as a module that is fetched, as
// commands that are installed, and as the base of someone else's component.
package outside_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/internal/version"
)

const (
	root    = "../.."
	module  = "github.com/starling-mpi/starling"
	release = "v" + version.Number
)

var commands = []string{"mpibench", "mpiinfo", "mpirun", "oshrun"}

func TestMain(m *testing.M) { testjob.Main(m, nil) }

func TestCommandsDescribeThemselves(t *testing.T) {
	t.Parallel()
	for _, name := range commands {
		checkDescribesItself(t, name, testjob.Build(t, "cmd/"+name))
	}
}

func checkDescribesItself(t *testing.T, name, path string) {
	for option, want := range map[string]string{
		"--version": `^` + regexp.QuoteMeta(name+" (Starling) "+version.Number) + `\n$`,
		"--help":    `(?i)^usage: .*` + name,
	} {
		r := testjob.Command{Args: []string{path, option}}.Run(t).OK()
		assert.Regexp(t, want, r.Stdout, name)
		assert.Empty(t, r.Stderr, name)
	}
}
