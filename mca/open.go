package mca

import (
	"errors"
	"fmt"
	"strings"
)

// ErrUnavailable is what a component's error wraps when it cannot serve here, for want of a library
// or a device, say. Selection records the reason and moves on.
var ErrUnavailable = errors.New("unavailable")

// The levels of NAME_base_verbose at which selection reports.
const (
	logChoices = 1
	logReasons = 10
)

// Opened is what a component returned when it was opened.
type Opened[M any] struct {
	Name   string // It is the component's own name, never an alias.
	Module M      // The component's factory made it.
}

// OpenAll calls open for each component that the parameters allow, highest priority first, and
// returns those that opened. An error that wraps [ErrUnavailable] skips its component. Any other
// stops the search and is returned beside what did open, for the caller to close. If none opens, the
// error gives each reason and itself wraps ErrUnavailable, so one framework can depend on another.
func OpenAll[F, M any](f *Framework[F], p *Params, open func(Component[F]) (M, error)) ([]Opened[M], error) {
	return openComponents(f, p, open, true)
}

// OpenBest is like [OpenAll], but stops at the first component that opens.
func OpenBest[F, M any](f *Framework[F], p *Params, open func(Component[F]) (M, error)) (Opened[M], error) {
	opened, err := openComponents(f, p, open, false)
	if err != nil {
		return Opened[M]{}, err
	}
	return opened[0], nil
}

func openComponents[F, M any](f *Framework[F], p *Params, open func(Component[F]) (M, error), all bool) ([]Opened[M], error) {
	registry.RLock()
	chosen, passedOver := f.base.choose(p)
	registry.RUnlock()
	for _, reason := range passedOver {
		f.Logf(p, logReasons, "%s", reason)
	}
	var opened []Opened[M]
	var declined []error
	for _, c := range chosen {
		described := c.registered.(Component[F])
		described.Priority = c.priority.In(p)
		if !all && len(opened) > 0 {
			f.Logf(p, logReasons, "%s: not tried, as its priority is only %d", c.name, described.Priority)
			continue
		}
		switch module, err := open(described); {
		case err == nil:
			f.Logf(p, logChoices, "using %s (priority %d)", c.name, described.Priority)
			opened = append(opened, Opened[M]{c.name, module})
		case errors.Is(err, ErrUnavailable):
			f.Logf(p, logReasons, "%s: %v", c.name, err)
			declined = append(declined, fmt.Errorf("%s: %w", c.name, err))
		default:
			return opened, fmt.Errorf("%s/%s: %w", f.base.name, c.name, err)
		}
	}
	if len(opened) == 0 {
		return nil, &noComponentError{f.base.name, declined, passedOver}
	}
	return opened, nil
}

type noComponentError struct {
	framework  string
	declined   []error
	passedOver []string
}

func (e *noComponentError) Error() string {
	var reasons []string
	for _, err := range e.declined {
		reasons = append(reasons, err.Error())
	}
	if reasons = append(reasons, e.passedOver...); len(reasons) == 0 {
		reasons = []string{"this program links none"}
	}
	return fmt.Sprintf("no %s component can be used: %s", e.framework, strings.Join(reasons, "; "))
}

func (e *noComponentError) Unwrap() []error { return append([]error{ErrUnavailable}, e.declined...) }
