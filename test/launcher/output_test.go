package launcher

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

const speak = "echo out$R; echo err$R >&2"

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

func printDigest() {
	digest := sha256.New()
	_, _ = io.Copy(digest, os.Stdin) // An error shows in the digest.
	fmt.Printf("%x\n", digest.Sum(nil))
}

func TestLargeInputArrivesIntact(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		input := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(input)
		c := on.command("--stdin", "all", testjob.Program(t, "digest"))
		c.Stdin = strings.NewReader(string(input))
		require.Equal(t, slices.Repeat([]string{fmt.Sprintf("%x", sha256.Sum256(input))}, 4), c.Run(t).OK().Lines())
	})
}

func TestOutputOptions(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		const last = "test $R = 3 || exit 0; " + speak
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
			require.Len(t, on.run(t, shell(speak, "--output-filename", dir+suffix)...).OK().Lines(), shown)
			for _, rank := range []string{"0", "1", "2", "3"} {
				require.Equal(t, "out"+rank+"\n", readFile(t, dir, "1", "rank."+rank, "stdout"))
				require.Equal(t, "err"+rank+"\n", readFile(t, dir, "1", "rank."+rank, "stderr"))
			}
		}
	})
}

const piecesPerLine, linesPerRank = 20, 50

// writeInPieces writes lines of the rank's number, a character at a time.
func writeInPieces() {
	for range linesPerRank {
		for range piecesPerLine {
			fmt.Print(os.Getenv("OMPI_COMM_WORLD_RANK"))
			runtime.Gosched()
		}
		fmt.Println()
	}
}

func TestLinesNeverMix(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		written := map[byte]int{}
		for _, line := range on.run(t, testjob.Program(t, "pieces")).OK().Lines() {
			require.Equal(t, strings.Repeat(line[:1], piecesPerLine), line)
			written[line[0]] += len(line)
		}
		const each = piecesPerLine * linesPerRank
		require.Equal(t, map[byte]int{'0': each, '1': each, '2': each, '3': each}, written)
	})
}

func TestPromptShowsBeforeItsAnswer(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		stdin, keyboard, err := os.Pipe()
		require.NoError(t, err)
		defer stdin.Close()
		defer keyboard.Close()
		c := on.command(shell("printf 'name? '; read name; echo hello $name", "-np", "1")...)
		c.Stdin = stdin
		j := c.Start(t)
		j.Await("name? ", 1)
		fmt.Fprintln(keyboard, "world")
		require.Equal(t, "name? hello world\n", j.Wait().OK().Stdout)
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
