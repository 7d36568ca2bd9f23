package launcher_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestRanksExchangeValuesAndLeaveNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	want := []string{"0/4 localhost node/0", "1/4 a node/1", "2/4 b node/2", "3/4 a node/1"}
	var open []int
	for range 2 {
		got := run(t, newJob(manyHosts, program("exchange")...))
		require.Equal(t, result{stdout: got.stdout}, got)
		require.Equal(t, want, got.lines())
		open = append(open, len(must(os.ReadDir("/dev/fd"))))
	}
	require.Equal(t, open[0], open[1], "open descriptors")
}

func TestModex(t *testing.T) {
	got := run(t, newJob(manyHosts, program("modex")...))
	require.Equal(t, result{stdout: strings.Repeat("0:300000 1:300001 2:300002 3:300003 1048576\n", 4)}, got)
}

func TestLostPeerCountsUntilTheLastFenceIsPassed(t *testing.T) {
	testenv.NeedTime(t, "waits for seconds")
	require.Equal(t, result{}, run(t, newJob(manyHosts, program("hangup")...)))

	for _, peersMayLeave := range []string{"0", "1"} {
		job := newJob(manyHosts, program("stranded")...)
		job.Params = params("orte_allowed_exit_without_sync", peersMayLeave)
		got := run(t, job)
		require.Equal(t, 1, got.status)
		require.Contains(t, got.stderr, "rank 0 on localhost lost rank 2 on b: no route")
		require.Equal(t, "true\n", got.stdout)
	}
}

func TestWrappers(t *testing.T) {
	rank := strings.Join(program("exchange"), " ")
	got := run(t, newJob(oneHost, script("exec 3>&1 4>&1 9>&1; "+rank+"; exit 3")...))
	require.Equal(t, 3, got.status, got.stderr)
	require.Len(t, got.lines(), 4)

	got = run(t, newJob(oneHost[:1], script(rank+"; "+rank)...))
	require.Contains(t, got.stderr, "serves one MPI program a rank")
}

func TestRankThatStartsHydra(t *testing.T) {
	testenv.NeedTools(t, "mpiexec.hydra")
	for _, hydra := range []string{"mpiexec.hydra", "mpiexec.hydra -pmi-port"} {
		argv := slices.Concat(strings.Fields(hydra+" -localhost 127.0.0.1 -n 2"), program("exchange"))
		got := run(t, newJob(oneHost[:1], argv...))
		require.Equal(t, result{stdout: got.stdout}, got)
		require.Regexp(t, `^0/2 \S+ node/0,1/2 \S+ node/0$`, strings.Join(got.lines(), ","))
	}
}

func TestArgumentsAndVariablesArriveUnchanged(t *testing.T) {
	words := []string{"a b", "", `'"`, "$HOME", "`id`", "two\nlines", "\xff\xfe", "*"}
	job := newJob([]string{"far"}, append(script(`printf '%s|' "$V" "$OMPI_V" "${PRIVATE-unset}" "$@"`), append([]string{"sh"}, words...)...)...)
	job.Apps[0].Env = []string{"V=old", "V=$x\n'y'"}
	job.Environ = append(job.Environ, "OMPI_V=1 2", "PRIVATE=1")
	job.Params = params("plm", "rsh", "plm_rsh_agent", "absent : "+standInShell(t, `echo "Welcome"; unset PRIVATE OMPI_V`))
	require.Equal(t, result{stdout: "$x\n'y'|1 2|unset|" + strings.Join(words, "|") + "|"}, run(t, job))
}

// standInShell returns a remote shell that runs its command on this machine, after a login script.
func standInShell(t *testing.T, login string) string {
	return "sh '" + fixture.File(t, "remote", login+"\nfor last; do :; done\nexec sh -c \"$last\"\n") + "'"
}

func TestManyRanksOnACoreGetOneP(t *testing.T) {
	ranks := 8*runtime.NumCPU() + 1
	if ranks > 200 {
		t.Skip("this machine has too many cores to crowd")
	}
	job := newJob(slices.Repeat(oneHost[:1], ranks), script(`echo $GOMAXPROCS`)...)
	job.Environ = append(job.Environ, "GOMAXPROCS=")
	require.Equal(t, slices.Repeat([]string{"1"}, ranks), run(t, job).lines())
}

func TestBinding(t *testing.T) {
	testenv.NeedLinux(t)
	_, mask, _ := strings.Cut(fixture.Read(t, "/proc/self/status"), "Cpus_allowed_list:")
	mask = strings.Fields(mask)[0]
	var first int
	must(fmt.Sscanf(mask, "%d", &first))
	job := newJob(oneHost[:2], script(`echo $PMI_RANK $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status) $GOMAXPROCS`)...)
	job.Ranks[0].CPUs, job.Environ = []int{first}, append(job.Environ, "GOMAXPROCS=")
	want := []string{fmt.Sprintf("0 %d 2", first), fmt.Sprintf("1 %s %d", mask, max(2, runtime.GOMAXPROCS(0)))}
	require.Equal(t, want, run(t, job).lines())

	job = newJob(oneHost[:2], "true")
	job.Ranks[1].CPUs = []int{8000}
	got := run(t, job)
	require.Equal(t, 1, got.status)
	require.Contains(t, got.stderr, "rank 1 on localhost: cannot bind to CPUs [8000]")
}

func TestPlaceSeesEveryHost(t *testing.T) {
	job := newJob([]string{"localhost", "a", "b"}, script("echo $STARLING_HOST $OMPI_UNIVERSE_SIZE")...)
	job.DescribeHost = func() []byte { return []byte("here") }
	job.Place = func(hostInfos [][]byte) ([]launcher.Rank, error) {
		require.Equal(t, "[here daemon daemon]", fmt.Sprintf("%s", hostInfos))
		job.Universe = 7
		return []launcher.Rank{{Host: 2}}, nil
	}
	require.Equal(t, result{stdout: "b 7\n"}, run(t, job))

	job.Place = func([][]byte) ([]launcher.Rank, error) { return nil, errors.New("too few slots") }
	require.Equal(t, result{status: 1, stderr: "mpirun: too few slots\n"}, run(t, job))
}

func TestProgramsThatCannotStart(t *testing.T) {
	const advice = "; after the options, name a built program, a Go file or a package's folder"
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "junk"), []byte("\x00\x01"), 0o700))
	for _, c := range []struct {
		program, dir string
		status       int
		message      string
	}{
		{"absent", dir, 127, "absent: not found in PATH or in " + dir + advice},
		{"./absent", dir, 127, dir + "/absent: no such file or directory" + advice},
		{"text", dir, 126, dir + "/text: permission denied"},
		{dir, dir, 126, dir + ": is a directory"},
		{"junk", dir, 126, dir + "/junk: exec format error"},
		{"true", dir + "/absent", 1, "cannot enter the working directory " + dir + "/absent: no such file or directory"},
	} {
		job := newJob([]string{"a", "a"}, c.program)
		job.Apps[0].Dir = c.dir
		require.Equal(t, result{status: c.status, stderr: "mpirun: cannot run rank 0 on a: " + c.message + "\n"}, run(t, job))
	}
}

func TestDaemonsThatCannotStart(t *testing.T) {
	for login, want := range map[string]string{
		`echo "$*: Permission denied" | cut -c1-15 >&2; exit 255`: "sh ended (exit status 255): joe@far -p 2222",
		`printf '\0starling daemon 0.0.0\n'; exit`:                `mpirun there is version "0.0.0"`,
		`exec sleep 60`: "no answer within 300ms (plm_base_start_timeout)",
		``:              "name its folder there with --prefix, or use --preload-binary",
	} {
		job := newJob([]string{"localhost", "far"}, "echo", "started")
		job.Hosts[1].User, job.Hosts[1].Port, job.Prefix = "joe", 2222, "/absent"
		limit := map[bool]string{true: "300ms", false: "30s"}[strings.Contains(login, "sleep")]
		job.Params = params("plm", "ssh", "plm_ssh_agent", standInShell(t, login), "plm_base_start_timeout", limit)
		got := run(t, job)
		require.Equal(t, result{status: 1, stderr: got.stderr}, got)
		require.Contains(t, got.stderr, "mpirun: cannot start mpirun on far: ")
		require.Contains(t, got.stderr, want)
	}
}

func TestLoginsAreLimited(t *testing.T) {
	lock := filepath.Join(t.TempDir(), "lock")
	job := newJob([]string{"a", "b", "c"}, "true")
	agent := standInShell(t, "mkdir "+lock+" || exit; sleep 0.03; rmdir "+lock)
	job.Params = params("plm", "ssh", "plm_rsh_agent", agent, "plm_rsh_num_concurrent", "1")
	require.Equal(t, result{}, run(t, job))
}

func TestPrefix(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "it's here")
	require.NoError(t, os.MkdirAll(filepath.Join(prefix, "bin"), 0o700))
	require.NoError(t, os.Symlink(self, filepath.Join(prefix, "bin", "mpirun")))
	job := newJob([]string{"far"}, script(`echo "${PATH%%:*}"`)...)
	job.Prefix, job.Params = prefix, params("plm", "ssh", "plm_ssh_agent", standInShell(t, ""))
	require.Equal(t, result{stdout: prefix + "/bin\n"}, run(t, job))
}

func TestPreloadRunsCopiesAndRemovesThem(t *testing.T) {
	scratch, source := t.TempDir(), fixture.File(t, "tool", "#!/bin/sh\necho $0; ls $TMPDIR/*/mpirun\n")
	job := newJob([]string{"far"}, source)
	job.PreloadBinary, job.Environ = true, append(job.Environ, "TMPDIR="+scratch)
	job.Params = params("plm", "ssh", "plm_ssh_agent", standInShell(t, ""))
	got := run(t, job)
	require.Equal(t, result{stdout: got.stdout}, got)
	var names []string
	for _, path := range got.lines() {
		require.True(t, strings.HasPrefix(path, scratch), path)
		names = append(names, filepath.Base(path))
	}
	require.Equal(t, []string{"mpirun", "tool"}, slices.Sorted(slices.Values(names)))
	require.Empty(t, must(os.ReadDir(scratch)))
}

func TestEditsOfTheEnvironment(t *testing.T) {
	job := newJob([]string{"a"}, script(`echo "$A $B ${C1-unset}"`)...)
	job.Apps[0].Env = []string{"A=2", "C1=1"}
	job.Apps[0].Edits = []protocol.EnvEdit{
		{Name: "A", Before: "1", Separator: ":"}, {Name: "A", After: "3", Separator: ","}, {Name: "B", After: "4", Separator: ":"}, {Name: "C*", Unset: true},
	}
	require.Equal(t, result{stdout: "1:2,3 4 unset\n"}, run(t, job))
}
