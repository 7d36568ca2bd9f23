//go:build cgo && linux

package ucx

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/mca"
)

// A resource is a transport on a device, such as rc_mlx5 on mlx5_0:1.
type resource struct{ transport, device string }

func (r resource) String() string { return r.transport + "/" + r.device }

// parseResources reads the text of ucp_context_print_info, the only place where UCP lists them:
//
//	#      resource 1  :  md 1  dev 1  flags -- tcp/lo
func parseResources(text string) []resource {
	var resources []resource
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 3 || words[1] != "resource" {
			continue
		}
		if transport, device, ok := strings.Cut(words[len(words)-1], "/"); ok {
			resources = append(resources, resource{transport, device})
		}
	}
	return resources
}

// hardware judges a host's devices by the kernel's lists of them.
type hardware struct {
	classes string // It is /sys/class, except in tests.
	params  *mca.Params
}

// checkPromising fails where UCX cannot report what checkWorthwhile wants, so that a job on an
// ordinary host never loads the library.
func (h hardware) checkPromising() error {
	if transportsParam.IsSet(h.params) && devicesParam.IsSet(h.params) {
		return nil // Together they may name something other than an RDMA adapter.
	}
	folder := filepath.Join(h.classes, "infiniband")
	adapters, _ := os.ReadDir(folder) // It is absent where no RDMA driver is loaded.
	if slices.ContainsFunc(adapters, func(a os.DirEntry) bool { return h.wantsDevice(a.Name()) }) {
		return nil
	}
	return fmt.Errorf("%s has no RDMA adapter that matches %s", folder, h.quote(devicesParam))
}

// checkWorthwhile fails unless UCX has found hardware that makes it the best choice.
func (h hardware) checkWorthwhile(resources []resource) error {
	for _, r := range resources {
		if matches(transportsParam.In(h.params), r.transport) && h.wantsDevice(r.device) {
			return nil
		}
	}
	return fmt.Errorf("none of UCX's transports %v matches %s and %s", resources, h.quote(transportsParam), h.quote(devicesParam))
}

func (h hardware) quote(p *mca.Param[[]string]) string {
	return p.Name() + " = " + strings.Join(p.In(h.params), ",")
}

func (h hardware) wantsDevice(device string) bool {
	names := []string{device}
	adapter, _, _ := strings.Cut(device, ":")
	if driver, err := os.Readlink(filepath.Join(h.classes, "infiniband", adapter, "device", "driver")); err == nil {
		names = append(names, filepath.Base(driver))
	}
	return matches(devicesParam.In(h.params), names...)
}

// matches reports whether a list of patterns admits something that has these names.
func matches(patterns []string, names ...string) bool {
	exclude := len(patterns) > 0 && strings.HasPrefix(patterns[0], "^")
	for _, pattern := range patterns {
		pattern = strings.TrimPrefix(pattern, "^")
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok || pattern == "any" {
				return !exclude
			}
		}
	}
	return exclude
}

// checkNamedDevices fails if the value of UCX_NET_DEVICES names a device that is not there. UCX would
// only warn, and go on with the slower transports that remain.
func (h hardware) checkNamedDevices(list string, resources []resource) error {
	if list == "all" || strings.HasPrefix(list, "^") {
		return nil
	}
	devices := h.devices()
	for _, r := range resources {
		devices = append(devices, r.device)
	}
	for entry := range strings.SplitSeq(list, ",") {
		if entry != "" && !slices.ContainsFunc(devices, func(device string) bool { return standsFor(entry, device) }) {
			return fmt.Errorf("UCX_NET_DEVICES=%s names %s, and this host has no such device", list, entry)
		}
	}
	return nil
}

// spellOut replaces the entries in a value of UCX_NET_DEVICES with the devices that they stand for.
// UCX knows an adapter without a port only from 1.21 on, and a range only from 1.22 on.
func (h hardware) spellOut(list string) string {
	entries, isExclusion := strings.CutPrefix(list, "^")
	devices := h.devices()
	var names []string
	for entry := range strings.SplitSeq(entries, ",") {
		meant := slices.DeleteFunc(slices.Clone(devices), func(device string) bool { return !standsFor(entry, device) })
		if len(meant) == 0 {
			meant = []string{entry}
		}
		for _, name := range meant {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if isExclusion {
		return "^" + strings.Join(names, ",")
	}
	return strings.Join(names, ",")
}

// devices returns the kernel's network interfaces, and its adapters' ports in the form mlx5_0:1.
func (h hardware) devices() (names []string) {
	interfaces, _ := os.ReadDir(filepath.Join(h.classes, "net"))
	for _, entry := range interfaces {
		names = append(names, entry.Name())
	}
	adapters, _ := os.ReadDir(filepath.Join(h.classes, "infiniband"))
	for _, adapter := range adapters {
		ports, _ := os.ReadDir(filepath.Join(h.classes, "infiniband", adapter.Name(), "ports"))
		for _, port := range ports {
			names = append(names, adapter.Name()+":"+port.Name())
		}
	}
	return names
}

// standsFor reports whether an entry of UCX_NET_DEVICES means a device. It may leave out the port, and
// may hold one range of numbers, as in mlx5_[0-3]:1.
func standsFor(entry, device string) bool {
	adapter, _, _ := strings.Cut(device, ":")
	return inRange(entry, device) || inRange(entry, adapter)
}

func inRange(entry, name string) bool {
	before, rest, _ := strings.Cut(entry, "[")
	bounds, after, isRange := strings.Cut(rest, "]")
	if !isRange {
		return entry == name
	}
	from, to, _ := strings.Cut(bounds, "-")
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	n, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, before), after))
	return errFirst == nil && errLast == nil && first <= n && n <= last && name == before+strconv.Itoa(n)+after
}
