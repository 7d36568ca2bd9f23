package mpirun

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

func TestExports(t *testing.T) {
	for _, e := range []example{
		{line: "C=3 -x A=1 -x B=2 -x C p", want: "1 2 3"},
		{line: "C=3 -mca mca_base_env_list A=1;B=2;C p", want: "1 2 3"},
		{line: "C=3 OMPI_MCA_mca_base_env_list=A=1;B=2;C -x B=x p", want: "1 x 3"},
		{line: "-mca mca_base_env_list A=1;2,B=3 -mca mca_base_env_list_delimiter , p", want: "1;2 3 "},
		{line: "-x A=1 -x A=2=3 p", want: "2=3  "},
		{line: "A=1 B=2 -x A* p", want: "1  "},
		{line: "-n 1 -x A=1 -x B=1 p : -x B=2 -x C=3 q", want: "1 2 3"},
		{line: "-n 1 -x A=1 p : -n 1 -x A=2 -x B=2 q : r", want: "1  "},
		{line: "-x C=x --tune f -mca mca_base_env_list A=l;B=l p", file: "-x B=t -x C=t", want: "l t x"},
		{line: "--tune f p", file: "mca_base_env_list = A=1;B=2", want: "1 2 "},
		{line: "-x A -x B=2 p", want: " 2 ", notice: "mpirun: A is not set, so it cannot be passed to the ranks; give it a value, as in -x A=1\n"},
	} {
		j, _, stderr, err := e.prepare(t)
		require.NoError(t, err, e.line)
		env := proc.Environ(j.Apps[len(j.Apps)-1].Env)
		require.Equal(t, e.want, env.Get("A")+" "+env.Get("B")+" "+env.Get("C"), e.line)
		require.Equal(t, e.notice, stderr, e.line)
	}
}

func TestParameterPrecedence(t *testing.T) {
	toml := fixture.File(t, "left.toml", `orte_output_filename = "toml"`)
	const variable = "OMPI_MCA_orte_output_filename=environment "
	for line, want := range map[string]string{
		"--tune f p":              "file",
		"--tune " + toml + ",f p": "toml",
		"--tune f," + toml + " p": "file",
		variable + "--tune f p":   "environment",
		variable + "--mca orte_output_filename first --mca orte_output_filename last p": "last",
		variable + "--output-filename option p":                                         "option",
	} {
		j, _, _, err := example{line: line, file: "--mca orte_output_filename file"}.prepare(t)
		require.NoError(t, err, line)
		require.Equal(t, want, j.Output.Dir, line)
	}
}

func TestJobFields(t *testing.T) {
	j, _, _, err := example{line: "MPIEXEC_TIMEOUT=7 --hostfile f --wdir d --mca orte_tag_output 1 --prefix /opt/s p", file: "joe@a port=2222"}.prepare(t)
	require.NoError(t, err)
	here, err := os.Getwd()
	require.NoError(t, err)
	require.Equal(t, []launcher.Host{{Name: "a", User: "joe", Port: 2222}}, j.Hosts)
	require.Equal(t, filepath.Join(here, "d"), j.Apps[0].Dir)
	require.Equal(t, 7*time.Second, j.Timeout)
	require.Equal(t, "/opt/s", j.Prefix)
	require.True(t, j.Output.Tag)

	j, _, _, err = example{line: "MPIEXEC_TIMEOUT=7 --timeout 0 p"}.prepare(t)
	require.NoError(t, err)
	require.Zero(t, j.Timeout)
}

func TestOnlyTheLaunchersNearMissesAreShown(t *testing.T) {
	_, _, stderr, err := example{line: "--mca rmaps_base_oversubscibe 1 --mca mca_base_param_file x --mca rmaps_base_dist_hca mlx4_0:1 p"}.prepare(t)
	require.NoError(t, err)
	require.Regexp(t, `^mpirun: .*rmaps_base_oversubscibe.*rmaps_base_oversubscribe.*\n$`, stderr)
}
