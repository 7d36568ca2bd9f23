package launcher

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// printCPUs prints the rank and the kernel's own account of its affinity.
func printCPUs() {
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Printf("%s=%s\n", os.Getenv("OMPI_COMM_WORLD_RANK"), regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)[1])
}

// underTaskset runs mpirun on some CPUs only, and returns each rank's CPUs.
func underTaskset(t *testing.T, cpus, options string) (string, testjob.Result) {
	args := append([]string{"taskset", "-c", cpus, testjob.Build(t, "cmd/mpirun")}, strings.Fields(options)...)
	r := testjob.Command{Args: append(args, testjob.Program(t, "cpus"))}.Run(t).OK()
	return regexp.MustCompile(`\d+=`).ReplaceAllString(strings.Join(r.Lines(), " "), ""), r
}

func TestBinding(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("taskset"); err != nil || len(cores()) < 2 {
		testenv.Missing(t, "needs taskset and two cores")
	}
	first, second := cores()[0].CPUs[0].ID, cores()[1].CPUs[0].ID
	a, b, both := strconv.Itoa(first), strconv.Itoa(second), topology.FormatList([]int{min(first, second), max(first, second)})
	spell := strings.NewReplacer("A", a, "B", b, "*", both)
	rankfile := folder(t, "ranks", "rank 0=localhost slot=1\nrank 1=localhost slot=0-1\n") + "/ranks"
	for _, tc := range []struct{ mask, options, want, notice string }{
		{"*", "", "A B", ""},
		{"*", "-np 1", "*", ""},
		{"*", "-np 3", "* * *", "3 ranks share 2 cores"},
		{"*", "-np 1 -bind-to core", "A", ""},
		{"*", "-np 2 --bind-to none", "* *", ""},
		{"*", "-np 1 --map-by slot:PE=2", "*", ""},
		{"*", "--cpu-set 1", "B", ""},
		{"*", "--rankfile " + rankfile, "B *", ""},
		{"*", "-np 3 --oversubscribe --bind-to core", "A B A", "wraps around"},
		{"*", "--mca plm fork -H a,b", "A B", ""},
		{"*", "--mca plm fork -H a:2,b", "* * *", ""},
		{"*", "--mca plm fork -H a:*,b:* --bind-to core:overload-allowed", "A B A B", ""},
		{"B", "", "B", ""},
		{"B", "-np 2 --oversubscribe --bind-to core", "B B", "wraps around"},
	} {
		got, r := underTaskset(t, spell.Replace(tc.mask), tc.options)
		require.Equal(t, spell.Replace(tc.want), got, tc)
		require.Contains(t, r.Stderr, tc.notice, tc)
		require.Equal(t, tc.notice == "", r.Stderr == "", r)
	}
	_, r := underTaskset(t, b, "--report-bindings")
	require.Equal(t, "mpirun: rank 0 on localhost: bound to package 0, core 0 (CPU "+b+")\n", r.Stderr)
}

func TestUnevenHosts(t *testing.T) {
	t.Parallel()
	r := layout{"--mca", "plm", "fork", "-np", "32", "--host", "nodeA:31,nodeB:1"}.
		run(t, shell("test $OMPI_COMM_WORLD_LOCAL_SIZE = 31 || echo $R", "--display-map")...).OK()
	require.Contains(t, r.Stdout, "host nodeA: 31 slots, 31 ranks\n  rank 0: ")
	require.Regexp(t, "host nodeB: 1 slot, 1 rank\n  rank 31: .*\n31\n$", r.Stdout)
}

func TestNamesOfThisMachineNeedNoLogin(t *testing.T) {
	t.Parallel()
	r := layout{"--mca", "plm_rsh_agent", "false", "-H", "127.0.1.1,localhost," + value(os.Hostname())}.run(t, shell("echo $R $OMPI_COMM_WORLD_LOCAL_SIZE")...)
	require.Equal(t, []string{"0 3", "1 3", "2 3"}, r.OK().Lines())
}

// The stand-in remote shell notes its arguments and fails, so no test here leaves the machine.
func TestRemoteShell(t *testing.T) {
	t.Parallel()
	dir := folder(t,
		"rsh", "#!/bin/sh\necho \"$*\" >>called; echo 'no route today' >&2; exit 255",
		"domains", "n.east.test slots=2\nn.west.test slots=1\n",
		"login", "unused.test slots=0\njoe@far.test port=2222\n")
	run := func(args ...string) testjob.Result {
		c := layout{"--mca", "plm_rsh_agent", dir + "/rsh"}.command(args...)
		c.Dir = dir
		return c.Run(t)
	}
	r := run("--hostfile", "domains", "-np", "3", "--do-not-launch", "./app").OK()
	require.Regexp(t, "^host n.east.test: .*\n  rank 0: .*\n  rank 1: .*\nhost n.west.test: .*\n  rank 2: ", r.Stdout)
	require.NoFileExists(t, dir+"/called")

	run("--hostfile", "login", "--prefix", "/opt/starling", "true").Exits(1, "far.test", "no route today")
	called := fixture.Read(t, dir, "called")
	for _, word := range []string{"joe", "far", "2222", "/opt/starling/bin"} {
		require.Contains(t, called, word)
	}
	require.NotContains(t, called, "unused")
}
