package mpirun

import (
	"maps"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/mcatext"
)

// ignoredParams would move ranks under Open MPI. Each has advice that takes its place.
var ignoredParams = map[string]string{
	"orte_set_default_slots":    "give slots=N in the hostfile, or --use-hwthread-cpus",
	"orte_default_dash_host":    "use --host",
	"rmaps_rank_file_physical":  "a rankfile counts the usable cores from 0, as --display topo shows them",
	"rmaps_seq_path":            "use --map-by seq:file=FILE",
	"rmaps_base_bynode":         "use --map-by node",
	"rmaps_base_bycore":         "use --map-by core",
	"rmaps_base_cpus_per_proc":  "use --map-by :PE=N",
	"rmaps_base_cpus_per_rank":  "use --map-by :PE=N",
	"rmaps_ppr_pernode":         "use -N 1",
	"rmaps_ppr_n_pernode":       "use -N",
	"rmaps_ppr_n_persocket":     "use --map-by ppr:N:package",
	"rmaps_ppr_pattern":         "use --map-by ppr:N:LEVEL",
	"hwloc_base_bind_to_core":   "use --bind-to core",
	"hwloc_base_bind_to_socket": "use --bind-to package",
	"hwloc_base_slot_list":      "use --cpu-set",
}

// noticeIgnored tells of those that are switched on. The settings come weakest first.
func (in *invocation) noticeIgnored(settings []mcatext.Setting) {
	values := map[string]string{}
	for _, s := range settings {
		values[strings.ToLower(s.Name)] = strings.ToLower(s.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		advice := ignoredParams[strings.Replace(name, "prte_", "orte_", 1)]
		if advice != "" && !slices.Contains([]string{"", "0", "false", "no", "cores"}, values[name]) {
			in.say("parameter %s is ignored; %s", name, advice)
		}
	}
}
