package btltest

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"
)

// An inventory is what the process holds at one moment.
type inventory struct {
	goroutines  map[string]string // It maps ids to stacks.
	descriptors int
}

func takeInventory() inventory {
	if r, w, err := os.Pipe(); err == nil { // The netpoller opens its descriptors on first use, for good.
		r.Close()
		w.Close()
	}
	return inventory{goroutines(), descriptors()}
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

// descriptors is 0 where the system does not list them.
func descriptors() int {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return len(names)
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

// awaitReturn gives goroutines that were told to end the time to do so.
func (before inventory) awaitReturn(timeout time.Duration) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		stacks, extra := before.newGoroutines(), descriptors()-before.descriptors
		switch {
		case stacks == "" && extra <= 0:
			return nil
		case time.Since(start) < timeout:
		case stacks != "":
			return fmt.Errorf("goroutines outlive Close:\n\n%s", stacks)
		default:
			return fmt.Errorf("%d descriptors outlive Close", extra)
		}
	}
}
