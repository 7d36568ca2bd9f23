package mca

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/stretchr/testify/require"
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
		var tuned, commandLine []mcatext.Setting
		for i, add := range []func(){
			func() { src.Environ = append(src.Environ, "STARLING_SYSCONFDIR="+dir+"/etc") },
			func() { src.Environ = append(src.Environ, "XDG_CONFIG_HOME="+dir+"/config") },
			func() { tuned = []mcatext.Setting{{Name: "btl_sm_eager_limit", Value: "2", Source: "job.tune:7"}} },
			func() { src.Program = []Setting{{Name: "btl_vader_eager_limit", Value: "3"}} },
			func() { src.Environ = append(src.Environ, "OMPI_MCA_btl_sm_eager_limit=4") },
			func() { commandLine = []mcatext.Setting{{Name: "btl_vader_eager_limit", Value: "5"}} },
		} {
			if present&(1<<i) != 0 {
				add()
				strongest = i
			}
		}
		src.Environ = append(mcatext.Environ(commandLine, tuned), src.Environ...)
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
			Environ: append(mcatext.Environ(nil, []mcatext.Setting{{Name: "test_offset", Value: "1k", Source: "job.tune:1"}}), noFiles, "OMPI_MCA_mpi_show_mca_params="+which),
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
