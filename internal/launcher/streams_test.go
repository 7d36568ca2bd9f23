package launcher_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func TestStdin(t *testing.T) {
	data := noise(3<<20 + 1)
	all, none := fmt.Sprintf("%d %x", len(data), sha256.Sum256(data)), fmt.Sprintf("0 %x", sha256.Sum256(nil))
	for to, readers := range map[int][]int{0: {0}, 3: {3}, launcher.StdinNone: {}, launcher.StdinAll: {0, 1, 2, 3}} {
		job := newJob(manyHosts, program("digest")...)
		job.Stdin, job.StdinTo, job.Output.Tag = bytes.NewReader(data), []int{to}, true
		var want []string
		for rank := range manyHosts {
			want = append(want, fmt.Sprintf("[1,%d]<stdout>:%s", rank, map[bool]string{true: all, false: none}[slices.Contains(readers, rank)]))
		}
		require.Equal(t, want, run(t, job).lines())
	}
}

func TestStdinThatIsNotRead(t *testing.T) {
	done := filepath.Join(t.TempDir(), "done")
	job := newJob(oneHost[:2], script(`if [ $PMI_RANK = 0 ]; then wc -c; touch `+done+`; else until [ -e `+done+` ]; do sleep 0.02; done; fi`)...)
	job.Stdin, job.StdinTo = bytes.NewReader(noise(2<<20)), []int{launcher.StdinAll}
	require.Equal(t, "2097152", strings.TrimSpace(run(t, job).stdout))

	endless := &io.LimitedReader{R: rand.NewChaCha8([32]byte{}), N: 1 << 40}
	job = newJob([]string{"a"}, "sleep", "0.1")
	job.Stdin = endless
	require.Equal(t, result{}, run(t, job))
}

func TestStdinThatOneRankReadsLate(t *testing.T) {
	testenv.NeedTime(t, "passes many megabytes")
	size := testenv.Pick[int64](20<<20, 300<<20) // That is more than is kept in memory.
	source := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	late := func() (job *launcher.Job, done string) {
		done = filepath.Join(t.TempDir(), "done")
		job = newJob([]string{"a", "a"}, "sh", "-c", `until [ $PMI_RANK = 0 -o -e "$1" ]; do sleep 0.02; done; "$0" rank digest; touch "$1"`, self, done)
		job.Stdin, job.StdinTo = source(), []int{launcher.StdinAll}
		return job, done
	}
	sum := sha256.New()
	want := strings.Repeat(fmt.Sprintf("%d %x\n", must(io.Copy(sum, source())), sum.Sum(nil)), 2)
	job, _ := late()
	require.Equal(t, result{stdout: want}, run(t, job))

	job, _ = late()
	job.Environ = append(job.Environ, "TMPDIR=/absent")
	require.Regexp(t, "rank 1 on a: cannot keep the input .* set TMPDIR", run(t, job).stderr)

	job, done := late()
	var said buffer
	job.Params, job.Timeout = params("iof_base_stdin_limit", "1m"), testTimeout
	job.Stderr = writerFunc(func(p []byte) (int, error) { check(os.WriteFile(done, nil, 0o600)); return said.Write(p) })
	require.Zero(t, launcher.Run(t.Context(), job))
	require.Regexp(t, "^mpirun: stdin waits for rank 1, .* iof_base_stdin_limit; .*\n$", said.String())
}

func TestOneRanksOutputIsUnchanged(t *testing.T) {
	data := noise(2<<20 + 1)
	job := newJob([]string{"a"}, "cat")
	job.Stdin = bytes.NewReader(data)
	require.True(t, run(t, job) == result{stdout: string(data)})
}

func TestLongLinesStayWhole(t *testing.T) {
	const length = 500_000
	got := run(t, newJob(manyHosts, script(fmt.Sprintf(`for i in 1 2; do head -c %d /dev/zero | tr '\0' $PMI_RANK; echo; done`, length))...))
	require.Len(t, got.lines(), 8)
	for i, line := range got.lines() {
		require.True(t, line == strings.Repeat(fmt.Sprint(i/2), length), "line %d has %d bytes", i, len(line))
	}
}

func TestPromptShowsBeforeItsAnswer(t *testing.T) {
	answers, answer := io.Pipe()
	var stdout buffer
	job := newJob([]string{"a", "b"}, script(`[ $PMI_RANK = 1 ] || { printf 'name? '; read name; echo "hello $name"; }`)...)
	job.Stdin, job.Stdout = answers, writerFunc(func(p []byte) (int, error) {
		if string(p) == "name? " {
			go func() { fmt.Fprintln(answer, "Ada"); answer.Close() }()
		}
		return stdout.Write(p)
	})
	require.Equal(t, result{}, run(t, job))
	require.Equal(t, "name? hello Ada\n", stdout.String())
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	for errno, want := range map[syscall.Errno]result{
		syscall.EPIPE:  {status: 141},
		syscall.ENOSPC: {status: 1, stderr: "mpirun: cannot write the job's output: no space left on device\n"},
	} {
		for _, argv := range [][]string{{"yes"}, {"echo"}} {
			job := newJob(manyHosts, argv...)
			job.Stdout = writerFunc(func([]byte) (int, error) { return 0, errno })
			require.Equal(t, want, run(t, job), argv)
		}
	}
}

func TestBlockedOutputHoldsUpRanksButNotTheirEnd(t *testing.T) {
	t.Parallel()
	pidFile, unblock, written := filepath.Join(t.TempDir(), "pid"), make(chan struct{}), 0
	job := newJob([]string{"a", "a"}, script(`if [ $PMI_RANK = 0 ]; then echo $$ >`+pidFile+`; exec yes; fi; `+
		`until [ -s `+pidFile+` ]; do sleep 0.01; done; exit 3`)...)
	job.Stdout = writerFunc(func(p []byte) (int, error) { <-unblock; written += len(p); return len(p), nil })
	status := make(chan int)
	go func() { status <- launcher.Run(t.Context(), job) }()
	var pid int
	require.Eventually(t, func() bool {
		text, _ := os.ReadFile(pidFile)
		_, err := fmt.Sscan(string(text), &pid)
		return err == nil && syscall.Kill(pid, 0) == syscall.ESRCH
	}, testTimeout, 5*time.Millisecond, "rank 0 has not ended")
	close(unblock)
	require.Equal(t, 3, <-status)
	require.Less(t, written, 2<<20)
}

func TestDetailedTagsInNamedFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "new", "log")
	job := newJob([]string{"localhost", "a"}, script(`echo $$; printf e >&2; echo rr >&2`)...)
	job.Output = launcher.Output{File: name, NoCopy: true, Tag: true, TagStyle: output.DetailedTag}
	require.Equal(t, result{}, run(t, job))
	files := must(filepath.Glob(name + ".prterun-*@1.1.*"))
	require.Len(t, files, 2)
	require.Equal(t, []string{".err", ".out"}, []string{filepath.Ext(files[0]), filepath.Ext(files[1])})
	tag, pid, _ := strings.Cut(strings.TrimSpace(fixture.Read(t, files[1])), "<stdout>:")
	require.Equal(t, "[1,1][a:"+pid+"]", tag)
	require.Equal(t, tag+"<stderr>:err\n", fixture.Read(t, files[0]))
}
