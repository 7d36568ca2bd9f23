package mpigob

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A faultError says which part of a value cannot arrive whole.
type faultError struct {
	steps []string // The innermost comes first.
	why   string
}

func faultf(format string, args ...any) error { return &faultError{why: fmt.Sprintf(format, args...)} }

// within adds the step that leads to a fault. It returns nil for nil.
func within(step string, err error) error {
	if fault, ok := errors.AsType[*faultError](err); ok {
		fault.steps = append(fault.steps, step)
	}
	return err
}

// withinEntry prints only simple keys, since others may be long or lead to a cycle.
func withinEntry(key reflect.Value, err error) error {
	switch {
	case err == nil:
		return nil
	case key.Kind() == reflect.String:
		return within(fmt.Sprintf("[%.40q]", key.String()), err)
	case key.CanInt() || key.CanUint():
		return within(fmt.Sprintf("[%d]", key.Interface()), err)
	}
	return within("[...]", err)
}

func (f *faultError) Error() string {
	const kept = 8 // This many stay at each end.
	steps := slices.Clone(f.steps)
	if len(steps) > 2*kept {
		steps = slices.Replace(steps, kept, len(steps)-kept, "(...)")
	}
	slices.Reverse(steps)
	return "v" + strings.Join(steps, "") + " " + f.why
}
