package launcher

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

func TestStdin(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for option, want := range map[string][]string{
			"-q":           {"0:text", "1:", "2:", "3:"},
			"--stdin=3":    {"0:", "1:", "2:", "3:text"},
			"--stdin=2,0":  {"0:text", "1:", "2:text", "3:"},
			"--stdin=none": {"0:", "1:", "2:", "3:"},
			"--stdin=all":  {"0:text", "1:text", "2:text", "3:text"},
		} {
			c := on.command(shell("echo $R:$(cat)", option)...)
			c.Stdin = strings.NewReader("text\n")
			require.Equal(t, want, c.Run(t).OK().Lines(), option)
		}
	})
}

func TestOutputOptions(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		const last = "test $R = 3 || exit 0; echo out$R; echo err$R >&2"
		r := on.run(t, shell(last, "--tag-output")...).OK()
		require.Equal(t, "[1,3]<stdout>:out3\n", r.Stdout)
		require.Equal(t, "[1,3]<stderr>:err3\n", r.Stderr)

		require.Regexp(t, `^.*\d\d:\d\d:\d\d.*out3\n$`, on.run(t, shell(last, "--timestamp-output")...).OK().Stdout)
		require.Regexp(t, `^.*\d\d:\d\d:\d\d.*\[1,3]<stdout>:out3\n$`, on.run(t, shell(last, "--output", "tag,timestamp")...).OK().Stdout)

		r = on.run(t, shell(last, "--merge-stderr-to-stdout")...).OK()
		require.Equal(t, "out3\nerr3\n", r.Stdout)
		require.Empty(t, r.Stderr)
	})
}

func TestOutputFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for suffix, shown := range map[string]int{"": 4, ":nocopy": 0} {
			dir := t.TempDir()
			r := on.run(t, shell("echo out$R; printf err$R >&2", "--output-filename", dir+suffix)...).OK()
			require.Len(t, r.Lines(), shown)
			require.Len(t, r.Stderr, shown*len("err0"))
			for _, rank := range []string{"0", "1", "2", "3"} {
				require.Equal(t, "out"+rank+"\n", fixture.Read(t, dir, "1", "rank."+rank, "stdout"))
				require.Equal(t, "err"+rank, fixture.Read(t, dir, "1", "rank."+rank, "stderr"))
			}
			on.run(t, "--output-filename", dir+"/1/rank.0/stderr", "true").Exits(1, "cannot create the output files")
		}
	})
}

func TestInputThatIsNotReadStays(t *testing.T) {
	t.Parallel()
	const loop = `while read -r line; do "$0" -q -np 2 sh -c '[ $PMI_RANK = 1 ] || { read -r next; echo $0 $next; }' $line; done`
	for _, script := range []string{"cat lines | " + loop, loop + " <lines"} {
		c := testjob.Command{Args: []string{"sh", "-c", script, testjob.Build(t, "cmd/mpirun")}, Dir: folder(t, "lines", "1\n2\n3\n4\n")}
		require.Equal(t, "1 2\n3 4\n", c.Run(t).OK().Stdout)
	}
}
