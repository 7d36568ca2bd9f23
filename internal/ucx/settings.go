//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"
)

// SenderMask is the bits of a tag that tell who sent it: pml/ucx puts the source and the context there.
// An adapter that matches tags knows by them that a receive takes any source, and leaves that to UCX.
const SenderMask uint64 = 1<<39 - 1

// configure reads UCX's settings, from its variables and its files, and changes those that Starling must.
func (w *Worker) configure(host hardware) error {
	if status := C.starling_read_config(w.c); status != C.UCS_OK {
		return w.explain(status)
	}
	description := C.starling_describe_config(w.c)
	defer C.free(unsafe.Pointer(description))
	_, rest, _ := strings.Cut("\n"+C.GoString(description), "\nUCX_TLS=")
	transports, _, _ := strings.Cut(rest, "\n")
	if narrowed := withoutUnnamedTCP(transports); narrowed != transports {
		w.tcpWithheld = true
		if err := w.set("TLS", narrowed); err != nil {
			return err
		}
	}
	named := os.Getenv("UCX_NET_DEVICES")
	if devices := host.spellOut(named); devices != named {
		return w.set("NET_DEVICES", devices)
	}
	return nil
}

func (w *Worker) set(name, value string) error {
	cName, cValue := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cValue))
	if status := C.starling_set(w.c, cName, cValue); status != C.UCS_OK {
		return fmt.Errorf("it refuses UCX_%s=%s: %w", name, value, w.explain(status))
	}
	return nil
}

// withoutUnnamedTCP narrows a value of UCX_TLS that would allow TCP without naming it. That transport
// listens on every interface, and lets whoever connects write to the rank's memory.
func withoutUnnamedTCP(transports string) string {
	excluded, isExclusion := strings.CutPrefix(transports, "^")
	switch {
	case transports == "all":
		return "^tcp"
	case isExclusion && !slices.Contains(strings.Split(excluded, ","), "tcp"):
		return transports + ",tcp"
	}
	return transports
}

const tcpAdvice = "UCX's TCP transport is not safe, and is off unless UCX_TLS names it; without RDMA, use --mca pml ob1 --mca osc pt2pt"

// withoutAdapterCache turns off the registration cache of the contexts that are opened before undo.
//
// Up to UCX 1.15 an adapter has a cache of its own, which UCX_RCACHE_ENABLE does not reach.
func (l library) withoutAdapterCache() (undo func()) {
	const lastWithCache = 15
	if l.minor > lastWithCache {
		return func() {}
	}
	return setFor("UCX_IB_REG_METHODS", "direct")
}

// withoutTCPPuts makes the workers that are opened before undo move data over TCP as messages.
//
// When a send finds that its peer has hung up, UCX forgets the puts that await an acknowledgement. If
// one is among the bytes that it has already read, a build with assertions, such as Debian's, aborts
// the process.
func withoutTCPPuts() (undo func()) {
	const name = "UCX_TCP_PUT_ENABLE"
	if _, set := os.LookupEnv(name); set {
		return func() {}
	}
	return setFor(name, "n")
}

// setFor sets a variable until undo. Left set, it would draw a warning from a UCX that has no use for it.
func setFor(name, value string) (undo func()) {
	earlier, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, value) // It fails only for a malformed name.
	if wasSet {
		return func() { _ = os.Setenv(name, earlier) }
	}
	return func() { _ = os.Unsetenv(name) }
}
