package pmltest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/starling-mpi/starling/pml"
)

// checkClose ends jobs in every way, with every kind of operation unfinished.
func checkClose(l *layer) (err error) {
	// A library may keep some things from its first use on.
	if err := l.runJob(2, finalized, leaveUnfinished); err != nil {
		return err
	}
	before := takeInventory()
	label := fmt.Sprintf("%p", l) // Goroutines inherit it.
	pprof.Do(context.Background(), pprof.Labels("pmltest", label), func(context.Context) {
		for _, end := range []ending{finalized, abandoned, notStarted} {
			err = errors.Join(err, l.runJob(2, end, leaveUnfinished))
		}
	})
	if err != nil {
		return err
	}

	// A goroutine that has been waited for may still be on its way out.
	for deadline := time.Now().Add(l.windDown); ; time.Sleep(time.Millisecond) {
		if err = errors.Join(checkNoGoroutines(label), takeInventory().checkWithin(before)); err == nil || time.Now().After(deadline) {
			break
		}
	}
	runtime.GC() // Memory that was left pinned makes the collector panic.
	return err
}

func leaveUnfinished(c comm) {
	peer := 1 - c.me
	for _, size := range sizeClasses {
		c.recv(size, pml.AnySource, 1)
		c.send(message{c.me, 2, size, 0}, peer, 0)
		c.send(message{c.me, 3, size, 0}, peer, pml.Sync)
		c.send(message{c.me, 4, size, 0}, peer, 0)
		c.probe(peer, 4, true)
	}
	c.catchUp(peer)

	// These match, and may be under way when the job ends.
	for range 8 {
		c.recv(large, peer, 5)
		c.send(message{c.me, 5, large, 0}, peer, 0)
	}
}

func checkNoGoroutines(label string) error {
	var profile strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		return err
	}
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, `"`+label+`"`) {
			return fmt.Errorf("a goroutine outlives Close:\n%s", stack)
		}
	}
	return nil
}

// An inventory counts what the process holds, as far as the system tells.
type inventory struct{ descriptors, sharedMappings int }

func takeInventory() inventory {
	descriptors, _ := os.ReadDir("/dev/fd")
	mappings, _ := os.ReadFile("/proc/self/maps")
	return inventory{len(descriptors), strings.Count(string(mappings), " rw-s ")}
}

func (now inventory) checkWithin(before inventory) error {
	if now.descriptors > before.descriptors || now.sharedMappings > before.sharedMappings {
		return fmt.Errorf("the process holds %+v after Close, and held %+v before", now, before)
	}
	return nil
}
