package launcher

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/internal/version"
)

func cores() []topology.Topology { return topology.Discover().Split(topology.Core) }

func TestVersionAndHelp(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mpirun", "oshrun"} {
		require.Equal(t, name+" (Starling) "+version.Number+"\n", testjob.Command{Args: []string{name, "--version"}}.Run(t).OK().Stdout)
		require.Contains(t, testjob.Command{Args: []string{name, "-h"}}.Run(t).OK().Stdout, name+" -np 4 ")
	}
}

func TestExportsWithOneRankPerCore(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{
		{"-x", "FOO1=bar1", "-x", "FOO2=bar2", "-x", "FOO3"},
		{"-mca", "mca_base_env_list", "FOO1=bar1;FOO2=bar2;FOO3"},
	} {
		c := layout(options).command("./app")
		c.Dir, c.Env = folder(t, "app", "#!/bin/sh\necho $FOO1 $FOO2 $FOO3"), []string{"FOO3=bar3", "GOMAXPROCS=2"} // GOMAXPROCS hides any CPU quota.
		r := c.Run(t).OK()
		require.Equal(t, slices.Repeat([]string{"bar1 bar2 bar3"}, len(cores())), r.Lines())
		require.Empty(t, r.Stderr)
	}
}

func TestTextArrivesUnchanged(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		const text = "a b\t'c' \"d\" $HOME `e` \\ ; * : =\nf"
		r := on.run(t, "-N", "1", "-x", "V="+text, "sh", "-c", `test "$V" = "$0" && test "$1" = "" && printf '%s\n' "$0" | od -An -tx1 | tr -d ' \n'; echo`, text, "").OK()
		for _, line := range r.Lines() {
			require.Equal(t, hex.EncodeToString([]byte(text+"\n")), line)
		}
	})
}

func TestVariablesOfEachRank(t *testing.T) {
	t.Parallel()
	const show = "echo $R $PMIX_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_NODE_RANK " +
		"$OMPI_COMM_WORLD_LOCAL_SIZE $OMPI_UNIVERSE_SIZE $OMPI_NUM_APP_CTX $OMPI_COMMAND"
	require.Equal(t, []string{"0 0 2 0 0 2 4 1 sh", "1 1 2 1 1 2 4 1 sh"}, oneMachine.run(t, shell(show, "-np", "2")...).OK().Lines())
	require.Equal(t, []string{"0 0 3 0 0 2 4 1 sh", "1 1 3 0 0 1 4 1 sh", "2 2 3 1 1 2 4 1 sh"},
		twoHosts.run(t, shell(show, "-np", "3", "--map-by", "node")...).OK().Lines())

	inAnotherJob := twoHosts.command(shell("echo $GOMAXPROCS ${PMI_PORT-none}")...)
	inAnotherJob.Env = []string{"GOMAXPROCS=1", "PMI_PORT=outer:1"}
	require.Equal(t, strings.Repeat("1 none\n", 4), inAnotherJob.Run(t).OK().Stdout)
}

func TestEachProgramHasItsOptions(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		dir := folder(t, "sub/show", "#!/bin/sh\necho $OMPI_COMM_WORLD_RANK $1 $A $B $(basename $PWD)",
			"apps", "# two programs\r\n-n 1 -x A=1 -x B=1 --wdir sub ./show 'first one'\r\n\r\n-n 3 -x B=2 sub/show second\r\n")
		here := filepath.Base(dir)
		want := []string{"0 first one 1 1 sub", "1 second 1 2 " + here, "2 second 1 2 " + here, "3 second 1 2 " + here}
		for _, c := range []testjob.Command{
			on.command("-n", "1", "-x", "A=1", "-x", "B=1", "-wd", "sub", "./show", "first one", ":", "-n", "3", "-x", "B=2", "sub/show", "second"),
			on.command("--app", "apps"),
		} {
			c.Dir = dir
			require.Equal(t, want, c.Run(t).OK().Lines())
		}
	})
}

func TestProgramLookup(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		dir := folder(t, "a.out", "#!/bin/sh\necho here", "bin/a.out", "#!/bin/sh\necho path", "echo/main.go", "not Go")
		for want, args := range map[string][]string{
			"here\n":    {"a.out"},
			"path\n":    {"--path", "/nowhere:" + dir + "/bin", "a.out"},
			"command\n": {"--allow-run-as-root", "--", "echo", "command"},
		} {
			c := on.command(append([]string{"-np=1"}, args...)...)
			c.Dir = dir
			require.Equal(t, want, c.Run(t).OK().Stdout)
		}
		require.NoError(t, os.Chmod(dir+"/a.out", 0o644))
		on.run(t, dir+"/a.out").Exits(126, "a.out")
		on.run(t, "--wdir", dir+"/missing", "true").Exits(1, dir+"/missing")
	})
}

func TestGoSourceIsBuilt(t *testing.T) {
	testenv.NeedLong(t, "links programs")
	t.Parallel()
	dir := folder(t,
		"go.mod", "module example\n",
		"my app/main.go", "package main\n\nfunc main() {}\n",
		"hello/main.go", "package main\n\nfunc main() { println(\"hello\") }\n",
		"broken/main.go", "package main\n\nfunc main() { missing() }\n")
	scratch := t.TempDir()
	run := func(on layout, args ...string) testjob.Result {
		c := on.command(args...)
		c.Dir, c.Env = dir, []string{"TMPDIR=" + scratch}
		return c.Run(t)
	}
	require.Equal(t, "hello\nhello\nhello\nhello\n", run(twoHosts, "./hello").OK().Stderr)
	require.Empty(t, run(oneMachine, "--wdir", "my app", "main.go").OK().Stderr)
	run(oneMachine, "./broken").Exits(1, "undefined: missing", "cannot build ./broken")
	require.Empty(t, run(oneMachine, "--do-not-launch", "./broken").OK().Stderr)

	require.Empty(t, value(os.ReadDir(scratch)))
}

func TestRefusalsStartNothing(t *testing.T) {
	t.Parallel()
	dir := folder(t, "hosts", "a slots=2\nb slot=2\n")
	for line, want := range map[string]string{
		"--hostfle hosts":                          "did you mean --hostfile?",
		"-np two":                                  `"two" is not a whole number`,
		"--hostfile hosts":                         `hosts:2: unknown setting "slot"`,
		"-H localhost -n 2":                        "--oversubscribe",
		"-H n[1-999999999999]":                     "the limit",
		"--tune missing":                           "missing",
		"--xml":                                    "--xml is not supported",
		"-n 2 --stdin 2":                           "--stdin 2",
		"--report-pid no/where -n 1":               "--report-pid",
		"--mca plm fork -H a:*,b:* -n 99999":       "99999 ranks wanted",
		"--mca plm fork -H a --cpus-per-proc 9999": "too few cores",
	} {
		c := layout(strings.Fields(line)).command("touch", "started")
		c.Dir = dir
		r := c.Run(t).Exits(1, want)
		require.Regexp(t, "^mpirun: .*\n$", r.Stderr)
		require.NoFileExists(t, dir+"/started")
	}
}

func TestTuneFileReachesTheRanks(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		dir := folder(t, "tune", "-x A=1 --mca orte_tag_output 1\n")
		r := on.run(t, shell("test $R != 3 || echo $A $OMPI_MCA_b", "--tune", dir+"/tune", "--mca", "b", "2")...).OK()
		require.Equal(t, "[1,3]<stdout>:1 2\n", r.Stdout)
	})
}

func TestReportPID(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "pid")
	j := oneMachine.command("--report-pid", file, "-n", "1", "cat", file).Start(t)
	require.Equal(t, strconv.Itoa(j.Pid())+"\n", j.Wait().OK().Stdout)
}
