package mpirun

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/text/textfile"
	"github.com/starling-mpi/starling/mca"
)

var (
	envList = mca.String("mca_base_env_list", "",
		"variables for the ranks, as NAME=value or NAME with ; between them; -x overrides them").Level(3)
	envListDelimiter = mca.String("mca_base_env_list_delimiter", ";", "the character between the items of mca_base_env_list").
				Check(oneCharacter).Level(3)
	defaultHostfile = mca.String("orte_default_hostfile", "", "the hostfile to use without --hostfile or an allocation").
			Alias("prte_default_hostfile").Level(2)
	allocators = mca.String("ras", "", "the batch systems whose allocation is used, of slurm, pbs, lsf and gridengine; or after ^ those that are ignored").Level(3)
	mapper     = mca.String("rmaps", "", "seq makes that the default for --map-by").Level(3)
)

// These are defaults for the options of the same meaning.
var (
	mappingPolicy = mca.String("rmaps_base_mapping_policy", "", "the default for --map-by").
			Alias("rmaps_default_mapping_policy").Level(3)
	rankingPolicy = mca.String("rmaps_base_ranking_policy", "", "the default for --rank-by").
			Alias("rmaps_default_ranking_policy").Level(3)
	bindingPolicy = mca.String("hwloc_base_binding_policy", "", "the default for --bind-to").
			Alias("hwloc_default_binding_policy").Level(3)
	cpuList = mca.String("hwloc_base_cpu_list", "", "the default for --cpu-set").
		Alias("hwloc_base_cpu_set", "hwloc_default_cpu_list").Level(3)
	oversubscribe   = mca.Bool("rmaps_base_oversubscribe", false, "as --oversubscribe").Level(3)
	noOversubscribe = mca.Bool("rmaps_base_no_oversubscribe", false, "as --nooversubscribe").Level(3)
	noLocal         = mca.Bool("rmaps_base_no_schedule_local", false, "as --nolocal").Level(3)
	useThreads      = mca.Bool("hwloc_base_use_hwthreads_as_cpus", false, "as --use-hwthread-cpus").Level(3)
	reportBindings  = mca.Bool("hwloc_base_report_bindings", false, "as --report-bindings").Alias("orte_report_bindings").Level(3)
	displayMap      = mca.Bool("rmaps_base_display_map", false, "as --display-map").Level(3)
	rankfile        = mca.String("rmaps_rank_file_path", "", "the default for --rankfile").Alias("orte_rankfile").Level(3)
	tagOutput       = mca.Bool("orte_tag_output", false, "as --tag-output").Level(3)
	timestampOutput = mca.Bool("orte_timestamp_output", false, "as --timestamp-output").Level(3)
	outputFilename  = mca.String("orte_output_filename", "", "the default for --output-filename").Level(3)
)

func oneCharacter(s string) error {
	if len([]rune(s)) != 1 {
		return errors.New("it must be one character")
	}
	return nil
}

// selects reports whether a value of ras allows a batch system. Open MPI 4 calls PBS tm.
func selects(list, system string) bool {
	list = strings.ToLower(strings.TrimSpace(list))
	named := slices.ContainsFunc(strings.Split(list, ","), func(name string) bool {
		name = strings.Trim(name, " ^")
		return name == system || name == "tm" && system == "pbs"
	})
	return list == "" || named != strings.HasPrefix(list, "^")
}

// Settings reach the ranks in a variable, and Linux starts no program with one of over 128 KiB.
const maxHandOver = 131_000

// settings is what comes of --mca, --tune, the environment and the parameter files.
type settings struct {
	params   *mca.Params
	handOver []string // These entries give the ranks the same parameters.
	exports  []string // They are like the values of -x, and weaker than those.
}

func (in *invocation) loadSettings(c *cmdline.Command) (settings, error) {
	tuning, err := readTuneFiles(c.Tune)
	if err != nil {
		return settings{}, fmt.Errorf("--tune: %w", err)
	}
	s := settings{handOver: mcatext.Environ(c.Params, tuning.Params)}
	if longest := len(slices.MaxFunc(s.handOver, func(a, b string) int { return len(a) - len(b) })); longest > maxHandOver {
		return settings{}, fmt.Errorf("the settings of --mca or --tune take %d bytes, and the limit is %d; put them in a file that mca_base_param_files names",
			longest, maxHandOver)
	}
	if s.params, err = mca.Load(mca.Sources{Environ: slices.Concat(in.environ, s.handOver), Log: in.stderr}); err != nil {
		return settings{}, err
	}
	for _, warning := range s.params.Warnings() {
		if concernsLauncher(warning) {
			in.say("%s", warning)
		}
	}
	if !c.Quiet {
		in.noticeIgnored(slices.Concat(tuning.Params, mcatext.FromVariables(in.environ), c.Params))
	}
	for item := range strings.SplitSeq(envList.In(s.params), envListDelimiter.In(s.params)) {
		if item = strings.TrimLeft(item, " \t"); item == "" {
			continue
		}
		if err := cmdline.CheckExport(item); err != nil {
			return settings{}, badParam(envList, s.params, err)
		}
		s.exports = append(s.exports, item)
	}
	s.exports = append(s.exports, tuning.Exports...)
	return s, nil
}

// concernsLauncher picks the warnings about parameters that only the launcher declares. The ranks
// give all the others.
func concernsLauncher(warning string) bool {
	return slices.ContainsFunc([]string{"plm", "orte_", "rmaps_", "hwloc_", "odls_", "mca_base_env_"},
		func(stem string) bool { return strings.Contains(warning, " "+stem) })
}

func readTuneFiles(paths []string) (cmdline.Tuning, error) {
	var tuning cmdline.Tuning
	for _, path := range paths {
		if err := readTuneFile(&tuning, path); err != nil {
			return cmdline.Tuning{}, err
		}
	}
	return tuning, nil
}

func readTuneFile(tuning *cmdline.Tuning, path string) error {
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		params, err := mcatext.ParseFile(path)
		tuning.Params = append(tuning.Params, params...)
		return err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	return tuning.Parse(path, text)
}

// defaultPlacement returns what the parameters say about placement.
func defaultPlacement(params *mca.Params) (policy placement.Policy, rules placement.Rules, err error) {
	rules.NoLocal, rules.Threads = noLocal.In(params), useThreads.In(params)
	rules.ReportBindings = reportBindings.In(params)
	if strings.EqualFold(mapper.In(params), "seq") {
		policy.Map.By = placement.BySequence
	}
	switch {
	case noOversubscribe.In(params):
		rules.Oversubscribe = placement.Forbidden
	case oversubscribe.In(params):
		rules.Oversubscribe = placement.Allowed
	}
	for _, keyword := range []struct {
		param *mca.Param[string]
		set   func(string) error
	}{
		{mappingPolicy, func(s string) error { return policy.SetMapping(s, &rules) }},
		{rankingPolicy, policy.SetRanking},
		{bindingPolicy, func(s string) error { return policy.SetBinding(s, &rules) }},
		{cpuList, func(s string) (err error) { rules.Cores, err = topology.ParseSequence(s); return err }},
	} {
		if value := keyword.param.In(params); value != "" {
			if err := keyword.set(value); err != nil {
				return policy, rules, badParam(keyword.param, params, err)
			}
		}
	}
	return policy, rules, nil
}

func badParam(p *mca.Param[string], params *mca.Params, err error) error {
	return fmt.Errorf("parameter %s = %q (%s): %w", p.Name(), p.In(params), p.Source(params), err)
}
