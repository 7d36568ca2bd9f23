package plm

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/text/words"
	"github.com/starling-mpi/starling/mca"
)

func TestCommands(t *testing.T) {
	bin := t.TempDir()
	for _, name := range []string{"ssh", "srun", "other"} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), nil, 0o700))
	}
	t.Setenv("PATH", bin)
	commandFor := func(host Host, environ ...string) (string, *exec.Cmd, error) {
		params, err := mca.Load(mca.Sources{Environ: environ})
		require.NoError(t, err)
		method, err := Open(params, environ)
		if err != nil {
			return "", nil, err
		}
		cmd, err := method.Module.Command(host, []string{"/a b", "c"})
		if err != nil {
			return "", nil, err
		}
		return strings.Join(cmd.Args, "|"), cmd, nil
	}
	host := Host{"n.test", "joe", 22}
	for want, environ := range map[string][]string{
		`^ssh\|-l\|a b\|-T\|-o\|BatchMode=yes.*\|joe@n.test\|-p\|22\|'/a b' 'c'$`: {`OMPI_MCA_plm_rsh_args=-l "a b"`},
		`^other\|-x\|joe@n\|-p`: {"OMPI_MCA_plm_ssh_agent=absent -y : other -x", "OMPI_MCA_orte_keep_fqdn_hostnames=0"},
		`^other\|joe`:           {"OMPI_MCA_plm_ssh_agent=absent:other", "OMPI_MCA_plm=rsh", "SLURM_JOB_ID=1"},
		`/srun\|.*\|-v\|--nodelist=n.test\|/a b\|c$`: {"SLURM_JOB_ID=1", "OMPI_MCA_plm_slurm_args=-v"},
		`^/a b\|c$`: {"OMPI_MCA_plm=fork"},
	} {
		got, _, err := commandFor(host, environ...)
		require.NoError(t, err)
		require.Regexp(t, want, got)
	}

	kept := []string{"SLURM_JOB_ID=1", "SLURM_CONF=c", "SLURM_ARRAY_TASK_ID=3", "SLURM_GPUS_ON_NODE=2", "HINT=x"}
	line, cmd, _ := commandFor(host, append(strings.Fields("SLURM_EXACT=1 SLURM_CPU_BIND_TYPE=mask SLURM_HINT=nomultithread "+
		"SLURM_THREADS_PER_CORE=1 SLURM_NTASKS_PER_CORE=1 SLURM_NTASKS_PER_GPU=2 SLURM_GPUS=8 SRUN_CPUS_PER_TASK=2"), kept...)...)
	require.Equal(t, kept, cmd.Env)
	require.Contains(t, line, "|--cpu-bind=none|")
	_, _, err := commandFor(Host{Name: "-oProxyCommand=x"})
	require.ErrorContains(t, err, "not a host's name")
	_, _, err = commandFor(host, "OMPI_MCA_plm_rsh_agent=absent")
	require.ErrorContains(t, err, `found no remote shell "absent"`)
}

func TestQuoteSurvivesAShell(t *testing.T) {
	args := []string{"", "a b", `'"\`, "$HOME `id` *", "a\nb", "; exit"}
	out, err := exec.Command("sh", "-c", `printf '%s|' `+quote(args)).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(args, "|")+"|", string(out))
}

func TestIsLocal(t *testing.T) {
	own, err := os.Hostname()
	require.NoError(t, err)
	for name, want := range map[string]bool{"LocalHost": true, "127.0.0.1": true, own: true, own + "x": false, "0.0.0.1": false} {
		require.Equal(t, want, IsLocal(name), name)
	}
}

func FuzzSplitWords(f *testing.F) {
	f.Add(`ssh -o 'a b' "" c"d'"`)
	f.Add("'open")
	f.Fuzz(func(t *testing.T, text string) {
		args, err := words.Split(text)
		if err != nil || slices.ContainsFunc(args, func(w string) bool { return strings.Contains(w, "'") }) {
			return
		}
		again, err := words.Split(quote(args))
		require.NoError(t, err)
		require.Equal(t, args, again)
	})
}
