// Package btltest checks a transport against the contract of package btl.
//
// [Run] does that in one call, with ranks that are goroutines of the test. [Shaky] makes a sound
// transport as unsteady as the contract allows, to test what lies above it.
package btltest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/mca"
)

// Run checks the transport that is registered under name, one subtest for each part of the contract.
// The parameters are the given ones alone, with btl set to name. All ranks are on one node, unless
// mpi_pretend_nodes is among them; either way the transport must reach every other rank.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	s, err := newSubject(name, params)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			switch err := s.runCheck(c); {
			case errors.Is(err, errNotImplemented):
				t.Skip(err)
			case err != nil:
				t.Fatal(err)
			}
		})
	}
}

var errNotImplemented = errors.New("the transport does not implement this")

// A subject is a transport under test.
type subject struct {
	open   btl.Opener
	params *mca.Params
	// timeout is how long nothing may happen before the transport counts as stuck.
	timeout time.Duration
}

func newSubject(name string, settings []mca.Setting) (*subject, error) {
	open, err := opener(name)
	if err != nil {
		return nil, err
	}
	params, err := mca.Load(mca.Sources{Program: slices.Concat([]mca.Setting{{Name: "btl", Value: name}}, settings)})
	return &subject{open: open, params: params, timeout: 20 * time.Second}, err
}

func opener(name string) (btl.Opener, error) {
	component, ok := btl.Framework.Lookup(name)
	if !ok {
		return nil, fmt.Errorf("no transport is registered as %q: import its package", name)
	}
	return component.Open, nil
}

// blockedAfter leaves a job that is merely stuck the time to say so.
const blockedAfter = 20 * time.Second

// runCheck runs one check in a job of its own, and then looks for what the transport has left behind.
func (s *subject) runCheck(c check) error {
	before := takeInventory()
	j := newTestJob(s)
	outcome := make(chan error, 1)
	go func() { outcome <- j.run(c) }()

	// The job notices by itself when frames stop coming, but not when it is blocked in a call.
	for seen := int64(-1); ; {
		select {
		case err := <-outcome:
			if err != nil && !errors.Is(err, errNotImplemented) {
				return err
			}
			if leak := before.awaitReturn(s.timeout); leak != nil {
				return leak
			}
			return err
		case <-time.After(s.timeout + blockedAfter):
			if seen == j.progress.Load() {
				return fmt.Errorf("a call to the transport blocks:\n\n%s", before.newGoroutines())
			}
			seen = j.progress.Load()
		}
	}
}
