package launcher_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestFirstCauseWins(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for _, c := range []struct {
		program string
		status  int
		message string
	}{
		{"fail exit", 5, `rank 2 on b exited with status 5`},
		{"fail return", 1, `rank 2 on b exited without calling Finalize; .*`},
		{"fail panic", 2, `rank 2 on b exited with status 2`},
		{"fail kill", 137, `rank 2 on b \(pid \d+\) was killed by signal 9 \(SIGKILL, killed\)`},
		{"fail abort", 7, `rank 2 on b aborted the job with status 7: out of paper`},
		{"fail leave", 6, `rank 2 on b exited with status 6`},
		{"early 5", 5, `rank 2 on b exited with status 5`},
		{"early 0", 1, `rank 2 on b exited without calling Init, while other ranks called it`},
		{"race", 5, `rank 2 on b exited with status 5`},
		{"partition", 9, `rank 0 on localhost aborted the job with status 9: cannot reach rank 2`},
	} {
		cases[c.program] = func(t *testing.T) {
			got := run(t, newJob(manyHosts, program(strings.Fields(c.program)...)...))
			require.Equal(t, c.status, got.status, got.stderr)
			require.Regexp(t, `(^|\n)mpirun: `+c.message+`\n$`, got.stderr)
			require.Equal(t, 1, strings.Count(got.stderr, "mpirun:"), got.stderr)
			require.NotContains(t, got.stderr, "secondary")
			require.Regexp(t, `^(told: `+c.message+`\n)*$`, got.stdout)
		}
	}
	fixture.Subtests(t, cases)
}

func TestSurvivorsAreToldAndNeverBlamed(t *testing.T) {
	runs := testenv.Pick(10, 100)
	const cause = "rank 2 on localhost exited with status 5\n"
	told := 0
	for range runs {
		got := run(t, newJob(oneHost, program("fail", "exit")...))
		require.Equal(t, result{5, got.stdout, "mpirun: " + cause}, got)
		told += strings.Count(got.stdout, "told: "+cause)
	}
	require.Greater(t, told, runs)
}

func TestSharedMessagesAreCounted(t *testing.T) {
	got := run(t, newJob(manyHosts, program("abort", "3")...))
	require.Regexp(t, `^mpirun: rank \d .* status 3: rank \d is out of paper\nmpirun: 3 more ranks did the same.*\n$`, got.stderr)
	got = run(t, newJob(manyHosts, program("notice")...))
	require.Regexp(t, `^mpirun: mind the gap( \(said [234] times\))?\n$`, got.stderr)

	for name, text := range map[string]string{"abort": "is out of paper\n", "notice": "mind the gap\n"} {
		job := newJob(manyHosts, program(name, "3")...)
		job.Params = params("orte_base_help_aggregate", "0")
		require.Equal(t, 4, strings.Count(run(t, job).stderr, text))
	}
}

func TestFailuresThatLetOthersFinish(t *testing.T) {
	const message = "mpirun: rank 2 on localhost exited with status 5\n"
	fixture.Subtests(t, map[string]func(*testing.T){
		"after Finalize": func(t *testing.T) {
			require.Equal(t, result{5, strings.Repeat("results\n", 3), message}, run(t, newJob(oneHost, program("late")...)))
		},
		"by parameter": func(t *testing.T) {
			job := newJob(oneHost, script(`[ $PMI_RANK = 2 ] && exit 5; sleep 0.7; echo results`)...)
			job.Params = params("orte_abort_on_non_zero_status", "0")
			require.Equal(t, result{5, strings.Repeat("results\n", 3), message}, run(t, job))
		},
		"nobody waits for the rank": func(t *testing.T) {
			for _, argv := range [][]string{program("fail", "exit"), program("early", "5")} {
				job := newJob(oneHost, argv...)
				job.Params = params("orte_abort_on_non_zero_status", "0")
				got := run(t, job)
				require.Equal(t, result{5, got.stdout, message}, got)
			}
		},
		"without Finalize": func(t *testing.T) {
			job := newJob(oneHost, program("unfinalized")...)
			job.Params = params("orte_allowed_exit_without_sync", "1")
			require.Equal(t, result{}, run(t, job))
		},
	})
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	job := newJob(oneHost[:2], script("trap '' TERM; sleep 60")...)
	job.Timeout, job.ReportState, job.Params = time.Second, true, params("odls_base_sigkill_timeout", "0.1")
	got := run(t, job)
	require.Equal(t, launcher.StatusTimeout, got.status)
	require.Regexp(t, `ranks 0-1 on localhost: running, has not called Init\nmpirun: killed .*\nmpirun: .* time limit of 1s\n$`, got.stderr)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestReportOnQuit(t *testing.T) {
	signals, lines := make(chan os.Signal, 1), 0
	job := newJob(manyHosts, program("hang")...)
	job.Signals, job.StackTraces = signals, true
	job.Stdout = writerFunc(func(p []byte) (int, error) {
		if lines += strings.Count(string(p), "\n"); lines == 4 {
			signals <- syscall.SIGQUIT
		}
		return len(p), nil
	})
	got := run(t, job)
	require.Equal(t, 131, got.status)
	require.Regexp(t, `rank 3 on a \(pid \d+\): running\n    waits for rank 0\n`, got.stderr)
	require.Equal(t, 4, strings.Count(got.stderr, "launcher_test.rankMain("))
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var stderr buffer
	job := newJob(manyHosts, script("echo up; sleep 60")...)
	job.Stderr, job.Stdout = &stderr, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	require.Equal(t, 1, launcher.Run(ctx, job))
	require.Equal(t, "mpirun: the job was cancelled: context canceled\n", stderr.String())
}
