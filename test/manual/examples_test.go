package manual

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// 7 ranks are more than some of the inputs have rows, lines or tasks.
var rankCounts = []int{1, 3, 7}

func runExample(t *testing.T, ranks int, args ...string) testjob.Result {
	t.Helper()
	return testjob.Mpirun(t, append([]string{"-np", strconv.Itoa(ranks), testjob.Build(t, "examples/"+args[0])}, args[1:]...)...)
}

func TestHello(t *testing.T) {
	linksPrograms(t)
	host, err := os.Hostname()
	require.NoError(t, err)
	require.Equal(t, []string{"hello from rank 0 of 1 on " + host, "the ranks add up to 0"}, runExample(t, 1, "hello").OK().Lines())
	require.Equal(t, []string{
		"hello from rank 0 of 3 on " + host, "hello from rank 1 of 3 on " + host, "hello from rank 2 of 3 on " + host,
		"the ranks add up to 3",
	}, runExample(t, 3, "hello").OK().Lines())
}

func TestExamplesFindTheirAnswers(t *testing.T) {
	linksPrograms(t)
	for _, ranks := range rankCounts {
		for line, want := range map[string]string{
			"ring -laps 10":                       fmt.Sprintf("made %d hops", 10*ranks),
			"workers -limit 10000":                "that of 6171, with 261 steps",
			"workers -limit 100000 -goroutines 3": "that of 77031, with 350 steps",
			"worksteal -limit 10000":              "1229 primes below 10000",
			"transpose -rows 701 -columns 302":    "transposed 701 x 302",
			"samplesort":                          `^avocet\n(.+\n){28}yellowhammer\n$`,
			"cg":                                  `^48 rows, 212 entries: .* error in x is \d\.\de-(09|1\d)\n$`,
		} {
			require.Regexp(t, want, runExample(t, ranks, strings.Fields(line)...).OK().Stdout)
		}
	}
	across := testjob.Mpirun(t, "-np", "3", "--mca", "mpi_pretend_nodes", "a,a,b", testjob.Build(t, "examples/worksteal"), "-limit", "100000")
	require.Contains(t, across.OK().Stdout, "9592 primes below 100000")
}

func TestExamplesSayOnceWhyTheyRefuse(t *testing.T) {
	linksPrograms(t)
	const banner = "%%MatrixMarket matrix coordinate real symmetric\n"
	for why, args := range map[string][]string{
		"-laps is 0":                    {"ring", "-laps", "0"},
		"give sides from 1":             {"transpose", "-rows", "-1"},
		"no such file":                  {"samplesort", filepath.Join(t.TempDir(), "missing")},
		"not a regular file":            {"samplesort", t.TempDir()},
		"save it as UTF-8":              {"samplesort", fixture.File(t, "input", "\xff\xfeb\x00\n\x00a\x00\n\x00")},
		"-goroutines is 0":              {"workers", "-goroutines", "0"},
		"not positive definite":         {"cg", fixture.File(t, "input", banner+"2 2 3\n1 1 1\n2 1 2\n2 2 1\n")},
		"input:3: want a finite number": {"cg", fixture.File(t, "input", banner+"1 1 1\n1 1 one\n")},
		"-limit is -1":                  {"worksteal", "-limit", "-1"},
		"it needs a column a rank":      {"heat", "-width", "2"},
	} {
		r := runExample(t, 3, args...).Exits(1)
		require.Equal(t, 1, strings.Count(r.Stderr, why), r)
		require.Equal(t, 1, strings.Count(r.Stderr, "aborted the job"), r)
	}
}

func TestTranspose(t *testing.T) {
	linksPrograms(t)
	for _, ranks := range rankCounts {
		lines := strings.Join(runExample(t, ranks, "transpose", "-rows", "2", "-columns", "4").OK().Lines(), "\n")
		require.Equal(t, []string{"[ 0  4]", "[ 1  5]", "[ 2  6]", "[ 3  7]"}, regexp.MustCompile(`\[.*\]`).FindAllString(lines, -1))
	}
}

func TestSampleSort(t *testing.T) {
	linksPrograms(t)
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{"", "", "é", strings.Repeat("spans several shares", 5000)}
	for range 5000 {
		lines = append(lines, strconv.FormatInt(random.Int64N(2000), 36))
	}
	many := fixture.File(t, "input", strings.Join(lines, "\n")+"\n")
	slices.Sort(lines)
	for _, ranks := range rankCounts {
		require.Equal(t, strings.Join(lines, "\n")+"\n", runExample(t, ranks, "samplesort", many).OK().Stdout)
	}
	for text, want := range map[string]string{"": "", "b\n\na": "\na\nb\n", "\ufeffb\r\nc\r\na\r\n": "a\nb\nc\n"} {
		require.Equal(t, want, runExample(t, 7, "samplesort", fixture.File(t, "input", text)).OK().Stdout)
	}
}

func TestHeat(t *testing.T) {
	linksPrograms(t)
	picture := func(ranks, program string) string {
		path := filepath.Join(t.TempDir(), "heat.png")
		r := testjob.Mpirun(t, "-np", ranks, program, "-width", "90", "-height", "60", "-o", path).OK()
		require.Contains(t, r.Stdout, "sweep   100  residual")
		return fixture.Read(t, path)
	}
	folder := filepath.Join(root, "examples", "heat")
	want := picture("1", folder)
	require.Equal(t, want, picture("4", folder))
	require.Equal(t, want, picture("3", testjob.Build(t, "examples/heat")))
}

func TestReadmeListsEveryExample(t *testing.T) {
	folders, err := os.ReadDir("../../examples")
	require.NoError(t, err)
	for _, folder := range folders {
		if folder.IsDir() {
			require.Regexp(t, fmt.Sprintf(`\| \[%[1]s\]\(%[1]s\) .*examples/%[1]s\b`, folder.Name()), workingTree(t)["examples/README.md"])
		}
	}
}
