// Apicheck holds a module's public packages to a record of what they export. Run it through .ci/api.
//
// The record is Go declarations without bodies. It reads well in a diff, and it type-checks, so that
// apidiff can tell an addition from a change that breaks programs. Apicheck is a module of its own
// to keep apidiff out of Starling's go.mod.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

func main() {
	record := flag.Bool("record", false, "write the record, unless a change is incompatible")
	breaking := flag.Bool("breaking", false, "with -record, write it whatever has changed")
	flag.Parse()
	if flag.NArg() != 2 {
		fmt.Fprintln(os.Stderr, "usage: apicheck [-record [-breaking]] MODULE_FOLDER RECORD_FILE")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Arg(1), *record, *breaking); err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func run(dir, file string, record, breaking bool) error {
	packages, compiled, err := loadPublic(dir)
	if err != nil {
		return err
	}
	current := render(packages)
	recorded := []byte(current)
	if !record || !breaking {
		if recorded, err = os.ReadFile(file); err != nil {
			return err
		}
	}
	incompatible, added, err := compare(string(recorded), current, compiled)
	switch {
	case err != nil:
		return err
	case len(incompatible) > 0:
		return errors.New("these changes break programs:" + indent(incompatible) +
			"\nIf the manual has not promised them, or the changelog has the step, run .ci/api record --breaking")
	case record:
		return os.WriteFile(file, []byte(current), 0o666)
	case len(added) > 0:
		return errors.New("these are not in the record:" + indent(added) +
			"\nIf they are to be kept for good, run .ci/api record")
	}
	return nil
}

// compare returns the changes from one record to another. others has the packages outside them.
func compare(before, after string, others types.Importer) (incompatible, added []string, err error) {
	old, err := parse(before, others)
	if err != nil {
		return nil, nil, fmt.Errorf("the record is damaged: %w", err)
	}
	current, err := parse(after, others)
	if err != nil {
		return nil, nil, fmt.Errorf("the API cannot be recorded; does it show a type that programs cannot name? %w", err)
	}
	for _, change := range append(apidiff.ModuleChanges(old, current).Changes, constraintChanges(old, current)...) {
		if change.Compatible {
			added = append(added, change.Message)
		} else {
			incompatible = append(incompatible, change.Message)
		}
	}
	slices.Sort(incompatible)
	slices.Sort(added)
	return incompatible, added, nil
}

func indent(lines []string) string { return "\n  " + strings.Join(lines, "\n  ") }
