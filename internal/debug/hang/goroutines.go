package hang

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
)

const (
	module = "github.com/starling-mpi/starling/"
	// The profiler's label marks the library's goroutines, because each one that they start inherits it.
	labelKey, labelValue = "starling", "library"
)

// AsLibrary runs f on a goroutine that, with all that it starts, does not count as the program's. The
// caller's own labels could not be put back, which is why f does not run on its goroutine.
func AsLibrary(f func()) {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(labelKey, labelValue)))
		f()
	}()
	<-returned
}

// A GoroutineState says what a goroutine of the program is doing.
type GoroutineState int

// The states start with the one that depends most on other ranks.
const (
	InCall  GoroutineState = iota // It is blocked in the library.
	Idle                          // It is blocked on a channel or a lock, which a timer may end.
	Working                       // It runs, sleeps or waits for the operating system.
)

// BusiestGoroutine returns the greatest GoroutineState among the program's goroutines.
func BusiestGoroutine() (most GoroutineState) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder never fails.
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		_, counters, ok := strings.Cut(record, " @ ")
		if !ok || strings.Contains(record, fmt.Sprintf("%q:%q", labelKey, labelValue)) {
			continue
		}
		counters, _, _ = strings.Cut(counters, "\n")
		var stack []uintptr
		for counter := range strings.FieldsSeq(counters) {
			pc, _ := strconv.ParseUint(counter, 0, 64)
			stack = append(stack, uintptr(pc))
		}
		most = max(most, stateOf(framesOf(stack)))
	}
	return most
}

func stateOf(frames []runtime.Frame) GoroutineState {
	calls := func(names ...string) bool {
		return slices.ContainsFunc(frames, func(f runtime.Frame) bool { return hasPrefix(f.Function, names...) })
	}
	caller := slices.IndexFunc(frames, func(f runtime.Frame) bool { return !isStdBlocking(f) })
	switch {
	case caller < 0 && calls("os/signal."): // It only passes signals on.
		return InCall
	case !hasPrefix(frames[0].Function, "runtime.gopark", "runtime.coroswitch"), calls(module + "job.(*Engine).queueForLock"):
		return Working
	case caller >= 0 && isLibrary(frames[caller]):
		return InCall
	case calls("time.Sleep", "runtime.netpollblock"):
		return Working
	}
	return Idle
}

// isStdBlocking reports whether f is in the parts of Go's library through which Starling blocks.
func isStdBlocking(f runtime.Frame) bool {
	return hasPrefix(f.Function, "runtime.", "internal/", "sync.", "time.", "os.", "os/signal.", "net.", "io.", "bufio.", "crypto/")
}

func isLibrary(f runtime.Frame) bool {
	rest, ours := strings.CutPrefix(f.Function, module)
	return ours && !strings.HasPrefix(rest, "examples/") && !strings.HasSuffix(f.File, "_test.go")
}

// Site returns the file and line from which the program called the library, if a stack shows them.
func Site(stack []uintptr) string {
	frames := framesOf(stack)
	i := slices.IndexFunc(frames, func(f runtime.Frame) bool {
		return !isLibrary(f) && !isStdBlocking(f) && !hasPrefix(f.Function, "testing.") // t.Fatal runs deferred calls.
	})
	if i < 0 {
		return ""
	}
	site := fmt.Sprintf("%s:%d", frames[i].File, frames[i].Line)
	if slices.ContainsFunc(frames, isPanic) {
		site += ", during a panic"
	}
	return site
}

// isPanic reports whether f is the runtime's, as it runs deferred calls for a panic.
func isPanic(f runtime.Frame) bool { return f.Function == "runtime.gopanic" }

// A PanicState says whether a goroutine has a panic on its stack.
type PanicState int

const (
	// NoPanic is the usual state.
	NoPanic PanicState = iota
	// InHandler means that a deferred function of the program's runs, which may have recovered.
	InHandler
	// Unrecovered means that the call of the library was itself deferred, so nothing has recovered yet.
	Unrecovered
)

// Panicking returns the PanicState of the goroutine that has called the library.
func Panicking() PanicState {
	var stack [32]uintptr
	frames := framesOf(stack[:runtime.Callers(1, stack[:])])
	switch i := slices.IndexFunc(frames, isPanic); {
	case i < 0:
		return NoPanic
	case slices.ContainsFunc(frames[:i], func(f runtime.Frame) bool { return !isLibrary(f) }):
		return InHandler
	}
	return Unrecovered
}

func framesOf(stack []uintptr) (frames []runtime.Frame) {
	for next, more := runtime.CallersFrames(stack), len(stack) > 0; more; {
		var f runtime.Frame
		f, more = next.Next()
		frames = append(frames, f)
	}
	return frames
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
