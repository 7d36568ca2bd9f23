package harness

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
)

// A Kit checks the components of one framework, whose factories have type F.
type Kit[F any] struct {
	Name      string // It is the framework's.
	Framework *mca.Framework[F]
	Checks    []Check
	// WarmUp, if it has a script, runs first and may leak: a library can keep things from its first use on.
	WarmUp   Check
	Patience time.Duration
}

// A Check tries one part of a contract, in a job of its own.
type Check struct {
	Name   string
	Ranks  int
	Script func(*Job)
}

// Opener returns the factory of a registered component.
func Opener[F any](framework *mca.Framework[F], name string) (open F, err error) {
	component, ok := framework.Lookup(name)
	if !ok {
		return open, fmt.Errorf("no component is registered as %q: import its package", name)
	}
	return component.Open, nil
}

// Run checks a component, with one subtest for each check. The framework's parameter names the
// component, unless settings say otherwise.
func (k Kit[F]) Run(t *testing.T, component string, settings []mca.Setting) {
	t.Helper()
	if _, err := Opener(k.Framework, component); err != nil {
		t.Fatal(err)
	}
	if k.WarmUp.Script != nil {
		if err := k.newJob(k.WarmUp, component, settings).run(k.WarmUp.Script, takeInventory()); err != nil {
			t.Error(err)
		}
	}
	for _, c := range k.Checks {
		t.Run(c.Name, func(t *testing.T) {
			j := k.newJob(c, component, settings)
			if err := j.Run(c.Script); err != nil {
				t.Fatal(err)
			}
			if why := j.skipped.Load(); why != nil {
				t.Skip(*why)
			}
		})
	}
}

func (k Kit[F]) newJob(c Check, component string, settings []mca.Setting) *Job {
	j := NewJob(c.Ranks, os.Stderr)
	j.Component, j.Patience = component, k.Patience
	j.Settings = append([]mca.Setting{{Name: k.Name, Value: component}}, settings...)
	return j
}

// A Flaw is a way to break a contract, and what a kit must say of it.
type Flaw struct {
	Name  string
	Check string // This check must find it.
	Says  string // It is a regular expression.
	Hangs bool   // The flaw shows only in that nothing happens.
}

// Finds tests the kit itself, on a component that has whichever flaw the parameter names.
func (k Kit[F]) Finds(t *testing.T, component string, flaw *mca.Param[string], flaws []Flaw, settings ...mca.Setting) {
	for _, f := range flaws {
		t.Run(f.Name, func(t *testing.T) {
			if f.Hangs {
				testenv.NeedTime(t, "waits until the job counts as stuck")
			}
			c := k.Checks[slices.IndexFunc(k.Checks, func(c Check) bool { return c.Name == f.Check })]
			j := k.newJob(c, component, append([]mca.Setting{{Name: flaw.Name(), Value: f.Name}}, settings...))
			if j.leakWait = 100 * time.Millisecond; f.Hangs {
				j.Patience = 500 * time.Millisecond
			}
			if err := j.Run(c.Script); err == nil || !regexp.MustCompile(f.Says).MatchString(err.Error()) {
				t.Errorf("the check ends with %v, want %q", err, f.Says)
			}
			if j.stuck && !f.Hangs {
				t.Error("the check goes on after its first fault, until the job counts as stuck")
			}
		})
	}
}
