package mpirun

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// A display puts a plan into words.
type display struct {
	segments []cmdline.Segment
	hosts    []hosts.Host
	hardware []placement.Hardware
	plan     placement.Plan
}

func (d display) allocation() string {
	var b strings.Builder
	for host := range d.hosts {
		fmt.Fprintln(&b, d.heading(host))
	}
	return b.String()
}

// processors lists the packages of the named hosts, or of all. A host that the job leaves unused may not have been asked.
func (d display) processors(names []string) string {
	var b strings.Builder
	for host, h := range d.hosts {
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
			return strings.EqualFold(name, h.Name) || plm.IsLocal(name) && plm.IsLocal(h.Name)
		}) {
			continue
		}
		t := d.hardware[host].Topology
		for _, pkg := range t.Split(topology.Package) {
			fmt.Fprintf(&b, "host %s: %s\n", h.Name, describe(t, pkg.IDs()))
		}
	}
	return b.String()
}

func (d display) heading(host int) string {
	h := d.hosts[host]
	heading := fmt.Sprintf("host %s: %s", h.Name, placement.Quantity(d.plan.Slots[host], "slot"))
	if h.Max > 0 {
		heading += fmt.Sprintf(" (at most %d)", h.Max)
	}
	return heading
}

func (d display) jobMap() string {
	ranksOf := make([][]int, len(d.hosts))
	for rank, r := range d.plan.Ranks {
		ranksOf[r.Host] = append(ranksOf[r.Host], rank)
	}
	var b strings.Builder
	for host, ranks := range ranksOf {
		fmt.Fprintf(&b, "%s, %s\n", d.heading(host), placement.Quantity(len(ranks), "rank"))
		for _, rank := range ranks {
			r := d.plan.Ranks[rank]
			fmt.Fprintf(&b, "  rank %d: app %d (%s), %s\n", rank, r.App, d.segments[r.App].Argv[0], d.binding(r))
		}
	}
	return b.String()
}

func (d display) bindingReport(rank int) string {
	r := d.plan.Ranks[rank]
	return fmt.Sprintf("rank %d on %s: %s", rank, d.hosts[r.Host].Name, d.binding(r))
}

func (d display) binding(r placement.Rank) string {
	if r.CPUs == nil {
		return "not bound"
	}
	return "bound to " + describe(d.hardware[r.Host].Topology, r.CPUs)
}

func describe(t topology.Topology, cpus []int) string {
	return fmt.Sprintf("%s, %s (%s)", listed("package", touched(t, topology.Package, cpus)),
		listed("core", touched(t, topology.Core, cpus)), listed("CPU", cpus))
}

// touched returns the positions of the objects that hold any of some CPUs, which are ascending.
func touched(t topology.Topology, level topology.Level, cpus []int) []int {
	var positions []int
	for i, object := range t.Split(level) {
		if slices.ContainsFunc(object.CPUs, func(cpu topology.CPU) bool {
			_, found := slices.BinarySearch(cpus, cpu.ID)
			return found
		}) {
			positions = append(positions, i)
		}
	}
	return positions
}

func listed(noun string, numbers []int) string {
	if len(numbers) > 1 {
		noun += "s"
	}
	return noun + " " + topology.FormatList(numbers)
}
