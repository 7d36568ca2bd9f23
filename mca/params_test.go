package mca

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Source i sets the value i, under alternating names, in every combination of the sources.
func TestStrongestSourceWins(t *testing.T) {
	dir := t.TempDir()
	sources := []string{
		writeFile(t, filepath.Join(dir, "etc/starling/mca.toml"), "btl.sm.eager_limit = 0"),
		writeFile(t, filepath.Join(dir, "config/starling/mca.toml"), "btl_vader_eager_limit = 1"),
		"job.tune:7", "mpi.WithParam", "environment variable OMPI_MCA_btl_sm_eager_limit", "command line",
	}
	for present := 1; present < 1<<len(sources); present++ {
		src, strongest := Sources{Environ: []string{noFiles}}, 0
		var tuned, commandLine []Setting
		for i, add := range []func(){
			func() { src.Environ = append(src.Environ, "STARLING_SYSCONFDIR="+dir+"/etc") },
			func() { src.Environ = append(src.Environ, "XDG_CONFIG_HOME="+dir+"/config") },
			func() { tuned = []Setting{{"btl_sm_eager_limit", "2", "job.tune:7"}} },
			func() { src.Program = []Setting{{Name: "btl_vader_eager_limit", Value: "3"}} },
			func() { src.Environ = append(src.Environ, "OMPI_MCA_btl_sm_eager_limit=4") },
			func() { commandLine = []Setting{{Name: "btl_vader_eager_limit", Value: "5"}} },
		} {
			if present&(1<<i) != 0 {
				add()
				strongest = i
			}
		}
		src.Environ = append(Environ(commandLine, tuned), src.Environ...)
		p, err := Load(src)
		require.NoError(t, err)
		require.Equal(t, strongest, eagerLimit.In(p), "sources %06b", present)
		require.Equal(t, sources[strongest], eagerLimit.Source(p), "sources %06b", present)
	}
}

func TestLastSettingWinsAndHidesABadOne(t *testing.T) {
	require.Equal(t, 2, eagerLimit.In(load(t, "btl_vader_eager_limit", "bad", "btl_sm_eager_limit", "2")))
}

func TestLauncherVariablesOfOpenMPI5AreWeaker(t *testing.T) {
	p, err := Load(Sources{Environ: []string{noFiles, "OMPI_MCA_test_offset=1", "PRTE_MCA_test_offset=2", "PRTE_MCA_test_agent=rsh"}})
	require.NoError(t, err)
	require.Equal(t, 1, offset.In(p))
	require.Equal(t, "rsh", agent.In(p))
}

func TestEnvironShowsOptionsToScripts(t *testing.T) {
	env := Environ([]Setting{{Name: "btl", Value: "tcp"}, {Name: "pml", Value: "ob1"}, {Name: "btl", Value: "sm"}}, []Setting{{Name: "osc", Value: "ucx"}})
	plain := slices.DeleteFunc(env, func(entry string) bool { return !strings.HasPrefix(entry, "OMPI_MCA_") })
	require.Equal(t, []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=sm"}, plain)
}

func TestEnvironCarriesAnyText(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	settings := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Setting {
		return Setting{text.Draw(t, "name"), text.Draw(t, "value"), text.Draw(t, "source")}
	}), 0, 3)
	outerJob := Environ([]Setting{{Name: "a"}}, []Setting{{Name: "b"}})
	rapid.Check(t, func(t *rapid.T) {
		commandLine, tuned := settings.Draw(t, "command line"), settings.Draw(t, "tuned")
		env := environment(slices.Concat(outerJob, Environ(commandLine, tuned)))
		require.NotContains(t, strings.Join(env, ""), "\x00")
		for variable, want := range map[string][]Setting{commandLineVariable: commandLine, tunedVariable: tuned} {
			got, err := env.decode(variable)
			require.NoError(t, err)
			require.True(t, slices.Equal(want, got), "%q became %q", want, got)
		}
	})
}

func FuzzEnviron(f *testing.F) {
	for _, seed := range []string{`"btl" "tcp" ""`, `"btl" "tcp"`, `btl=tcp`, `"a\x`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := environment{tunedVariable + "=" + text}.decode(tunedVariable)
		if err != nil {
			require.ErrorContains(t, err, tunedVariable)
			return
		}
		again, err := environment(Environ(nil, settings)).decode(tunedVariable)
		require.NoError(t, err)
		require.Equal(t, settings, again)
	})
}

func TestNearMissIsOneWarning(t *testing.T) {
	for typed, meant := range map[string]string{
		"btl_tcp_if_inlcude":    "btl_tcp_if_include",
		"btl_tpc_if_include":    "btl_tcp_if_include",
		"btl-tcp_if-include":    "btl_tcp_if_include",
		"btl_sm_eager_limt":     "btl_sm_eager_limit",
		"btl_vader_eagerlimit":  "btl_vader_eager_limit",
		"blt":                   "btl",
		"mpi_yiedl_when_idle":   "mpi_yield_when_idle",
		"pml_base_verbos":       "pml_base_verbose",
		"coll_tuned_reduce_alg": "",
	} {
		var want []string
		if meant != "" {
			want = []string{fmt.Sprintf("unknown parameter %s (command line) is ignored; did you mean %s?", typed, meant)}
		}
		require.Equal(t, want, load(t, typed, "1", typed, "2").Warnings())
	}
}

func TestRealNamesThatAreNotLinkedAreSilent(t *testing.T) {
	for _, name := range []string{
		"btl_tcp_port_min_v6", "btl_tcp_if_exclude", "btl_ofi_eager_limit", "btl_openib_if_include", "btl_sm_get_limit",
		"bml", "oob", "plm", "plm_base_verbose", "oob_tcp_if_include", "osc_sm_priority", "pml_v_priority",
		"coll_han_reduce_algorithm", "opal_abort_delay", "rmaps_base_dist_hca", "sshmem_verbs_hca_name", "my_own_setting",
	} {
		require.Empty(t, load(t, name, "whatever").Warnings(), name)
	}
}

func TestAgreedIgnoresSpelling(t *testing.T) {
	a := load(t, "coll_tuned_reduce_algorithm", "2", "pml", "ob1, ucx", "test_offset", "1")
	b := load(t, "coll_tuned_reduce_algorithm", "Chain", "pml", "^cm")
	require.Equal(t, []Setting{{"coll_tuned_reduce_algorithm", "chain", "command line"}, {"pml", "ucx,ob1", "command line"}}, a.Agreed())
	require.Equal(t, a.Agreed(), b.Agreed())
	require.Contains(t, load(t, "pml_ob1_priority", "99").Agreed(), Setting{"pml", "ob1,ucx", "default"})
}

func TestShowParams(t *testing.T) {
	report := func(which string) string {
		p, err := Load(Sources{
			Program: []Setting{{Name: "test_ratio", Value: "2.50"}},
			Environ: append(Environ(nil, []Setting{{"test_offset", "1k", "job.tune:1"}}), noFiles, "OMPI_MCA_mpi_show_mca_params="+which),
		})
		require.NoError(t, err)
		return p.Report()
	}
	require.Empty(t, report("0"))
	require.Equal(t, "test_offset=1024 (job.tune:1)\n", report("file"))
	require.Equal(t, "mpi_show_mca_params=api,enviro (environment variable OMPI_MCA_mpi_show_mca_params)\ntest_ratio=2.5 (mpi.WithParam)\n", report("api,enviro"))
	require.Contains(t, report("default"), "test_agent=ssh (default)\n")
	require.NotContains(t, report("default"), "test_ratio")
	require.Equal(t, len(registry.params), strings.Count(report("all"), "\n"))
}

func TestShowInfo(t *testing.T) {
	report := load(t, "mpi_show_info", "--param btl sm --parsable", "btl_sm_eager_limit", "1k").Report()
	require.Contains(t, report, "mca:btl:vader:param:btl_vader_eager_limit:value:1024\n")
	require.NotContains(t, report, "tcp")
	require.Contains(t, load(t, "mpi_show_info", "1").Report(), `parameter "btl_tcp_if_include"`)
	require.Contains(t, load(t, "mpi_show_info", "--param blt").Report(), "did you mean btl?")
	require.Empty(t, load(t, "mpi_show_info", "off").Report())
}
