package mca

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

// This file knows the names that are real although this program may not link them: those of Open
// MPI, past and present, and those of Starling's other programs.

// knownComponents lists the components of a framework, separated by spaces.
func knownComponents(framework string) string {
	switch framework {
	case "btl":
		return "self sm vader smcuda tcp openib ofi uct usnic ugni portals4 scif mx gm udapl"
	case "pml":
		return "ob1 cm ucx yalla bfo csum dr v monitoring crcpw ubcl"
	case "mtl":
		return "psm psm2 psm2sim ofi mxm mx portals4"
	case "coll":
		return "basic tuned libnbc self sm inter sync han adapt hcoll ucc fca ml hierarch cuda accelerator " +
			"acoll xhc ftagree monitoring portals4"
	case "osc": // The list includes spml's components.
		return "sm rdma pt2pt ucx portals4 monitoring ubcl yoda ikrit"
	case "bootstrap":
		return "mpirun pmi singleton"
	case "plm":
		return "rsh ssh slurm fork isolated tm lsf alps pals"
	}
	return ""
}

func knownComponent(framework, name string) bool {
	return slices.Contains(strings.Fields(knownComponents(framework)), name)
}

// substitute names the component that does the work of one of Open MPI's, or returns "".
func substitute(framework, name string) string {
	switch framework + "/" + name {
	case "coll/basic", "coll/libnbc", "coll/self", "coll/inter":
		return "tuned"
	case "osc/rdma", "osc/sm":
		return "pt2pt"
	}
	return ""
}

// knownFrameworks are the first words of real names, other than the project-wide mpi, mca and orte.
//
//nolint:misspell // OpenSHMEM's collectives are spelled so
const knownFrameworks = "accelerator allocator atomic backtrace bml bootstrap btl coll dl errmgr ess fbtl fcoll filem " +
	"fs grpcomm hook hwloc if io iof memchecker memcpy memheap memory mpool mtl odls oob op osc part patcher " +
	"plm pmi pmix pml ras rcache reachable regx rmaps rml routed rtc schizo scoll sharedfp shmem smsc spml " +
	"sshmem state threads timer topo vprotocol"

// openMPIParams has a line for each parameter of Open MPI that could be taken for a typo: those of
// the components that Starling also has, and the project-wide ones.
//
//go:embed openmpi-params.txt
var openMPIParams string

// nearMiss returns the parameter that an undeclared name is probably a typo for. It needs the
// registry's lock.
func nearMiss(name string) (string, bool) {
	if belongsElsewhere(name) {
		return "", false
	}
	var declared []string
	for _, d := range registry.params {
		declared = append(declared, d.names()...)
	}
	return spelling.Nearest(name, declared)
}

// belongsElsewhere reports whether name is Open MPI's, or that of a framework or a component that
// this program does not link.
func belongsElsewhere(name string) bool {
	asListed := strings.Replace(name, "btl_sm_", "btl_vader_", 1)
	if strings.Contains(openMPIParams, "\n"+asListed+"\n") {
		return true
	}
	first, rest, _ := strings.Cut(name, "_")
	second, _, _ := strings.Cut(rest, "_")
	if knownComponent(first, second) {
		return !declaresAny(first + "_" + second)
	}
	return slices.Contains(strings.Fields(knownFrameworks), first) && !declaresAny(first)
}

// declaresAny reports whether the name of any parameter is stem, or goes on from it.
func declaresAny(stem string) bool {
	return slices.ContainsFunc(registry.params, func(d *declaration) bool {
		return slices.ContainsFunc(d.names(), func(name string) bool { return strings.HasPrefix(name+"_", stem+"_") })
	})
}
