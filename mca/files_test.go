package mca

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUsersFiles(t *testing.T) {
	home := t.TempDir()
	env := []string{noFiles, "HOME=" + home}
	_, dir := configDirs(env)
	writeFile(t, filepath.Join(dir, "mca.toml"), "test_offset = 1")
	writeFile(t, filepath.Join(dir, "mca-params.conf"), "test_offset = 2\ntest_ratio = 2")
	writeFile(t, filepath.Join(home, ".openmpi/mca-params.conf"), "test_offset = 3\ntest_agent = rsh")
	other := writeFile(t, filepath.Join(home, "other.conf"), "test_offset = 4\nopal_yield = 1\nmca_param_files = x")
	loadNaming := func(files string) *Params {
		p, err := Load(Sources{Environ: env, Program: []Setting{{Name: "mca_base_param_files", Value: files}}})
		require.NoError(t, err)
		return p
	}

	p, err := Load(Sources{Environ: env})
	require.NoError(t, err)
	require.Equal(t, []any{1, 2.0, "ssh"}, []any{offset.In(p), ratio.In(p), agent.In(p)}, "Open MPI's file is not read unasked")

	p = loadNaming("~/.openmpi/mca-params.conf, " + other + ",~/absent")
	require.Equal(t, []any{3, 0.5, "rsh", true}, []any{offset.In(p), ratio.In(p), agent.In(p), yield.In(p)})
	require.Equal(t, []string{
		"parameter file " + home + "/absent, named by mca_base_param_files, does not exist",
		"mca_param_files (" + other + ":3) is ignored: one parameter file cannot name another",
	}, p.Warnings())

	p = loadNaming("none")
	require.False(t, offset.IsSet(p))
	require.Empty(t, p.Warnings())

	writeFile(t, filepath.Join(dir, "mca-params.conf"), "\ntest_ratio = half")
	_, err = Load(Sources{Environ: env})
	require.ErrorContains(t, err, `test_ratio = "half" (`+dir+"/mca-params.conf:2)")
}
