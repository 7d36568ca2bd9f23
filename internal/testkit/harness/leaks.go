package harness

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"
)

// An inventory is what the process holds at one moment, as far as the system tells.
type inventory struct {
	goroutines     map[string]string // It maps ids to stacks.
	descriptors    int
	sharedMappings int
}

func takeInventory() inventory {
	if r, w, err := os.Pipe(); err == nil { // The netpoller opens its descriptors on first use, for good.
		r.Close()
		w.Close()
	}
	descriptors, _ := os.ReadDir("/dev/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return inventory{goroutines(), len(descriptors), strings.Count(string(mappings), " rw-s ")}
}

func goroutines() map[string]string {
	stacks := map[string]string{}
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // A Builder never fails.
	for stack := range strings.SplitSeq(dump.String(), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		stacks[id] = stack
	}
	return stacks
}

func (before inventory) newGoroutines() string {
	var stacks []string
	for id, stack := range goroutines() {
		if before.goroutines[id] == "" {
			stacks = append(stacks, stack)
		}
	}
	return strings.Join(stacks, "\n\n")
}

// leaks returns an error for each kind of thing of which the process now holds more.
func (before inventory) leaks() error {
	var errs []error
	now := takeInventory()
	if extra := now.descriptors - before.descriptors; extra > 0 {
		errs = append(errs, fmt.Errorf("%d descriptors outlive Close", extra))
	}
	if extra := now.sharedMappings - before.sharedMappings; extra > 0 {
		errs = append(errs, fmt.Errorf("%d shared mappings outlive Close", extra))
	}
	if stacks := before.newGoroutines(); stacks != "" {
		errs = append(errs, fmt.Errorf("goroutines outlive Close:\n\n%s", stacks))
	}
	return errors.Join(errs...)
}

// awaitReturn gives goroutines that were told to end the time to do so.
func (before inventory) awaitReturn(timeout time.Duration) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		if err := before.leaks(); err == nil || time.Since(start) > timeout {
			return err
		}
	}
}
