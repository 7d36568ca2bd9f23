package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// TestBlocks follows each page from top to bottom, as its reader would.
func TestBlocks(t *testing.T) {
	linksPrograms(t)
	env := sharedEnvironment(t)
	for _, p := range pages(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t, env)
			for _, b := range p.blocks {
				t.Run(fmt.Sprint("line ", b.line), func(t *testing.T) { term.follow(t, b) })
			}
			assert.Empty(t, term.unrun, "no command runs these programs")
		})
	}
}

func sharedEnvironment(t *testing.T) []string {
	realGo, err := exec.LookPath("go")
	require.NoError(t, err)
	return []string{
		"PATH=" + filepath.Dir(testjob.Program(t, "mpirun")) + ":" + os.Getenv("PATH"),
		"OMPI_MCA_plm=fork",
		"GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOBIN=", "GOMODCACHE=" + moduleCache(t),
		rootVariable + "=" + root,
		realVariable + "HOME=" + os.Getenv("HOME"),
		realVariable + "go=" + realGo,
		realVariable + "mpirun=" + testjob.Build(t, "cmd/mpirun"),
	}
}

// A terminal is a reader's shell. It starts in a folder of links to the checkout, which keeps what the
// commands write out of that, and lets them use the packages that are compiled already.
type terminal struct {
	home, dir string
	env       []string
	history   string  // These commands affect later ones.
	unrun     []block // These programs are saved, and have yet to run.
}

func newTerminal(t *testing.T, env []string) *terminal {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	term := &terminal{home: home, dir: filepath.Join(home, cloneFolder)}
	term.env = append(slices.Clone(env), "HOME="+home, "GOPATH="+filepath.Join(home, "go"))
	require.NoError(t, os.Mkdir(term.dir, 0o755))
	require.NoError(t, os.Mkdir(filepath.Join(home, moduleFolder), 0o755))
	for _, name := range []string{"README.md", "go.sum", "cmd", "docs", "examples"} {
		require.NoError(t, os.Symlink(filepath.Join(root, name), filepath.Join(term.dir, name)))
	}
	for _, name := range anyProgram {
		require.NoError(t, os.Symlink(testjob.Program(t, name), filepath.Join(term.dir, name)))
	}
	return term
}

func (term *terminal) follow(t *testing.T, b block) {
	switch {
	case b.language == "go" && packageClause.MatchString(b.text):
		term.saveProgram(t, b)
	case b.language == "go": // TestFragmentsCompile checks it.
	case b.language != "sh" && b.language != "console":
		checkSample(t, term, b)
	case strings.Contains(b.text, "insteadOf"):
		require.Equal(t, blockWith(t, "docs/installing.md", "insteadOf"), b.text, "TestInstalling should run %s", b)
	default:
		for _, c := range b.commands() {
			r := term.run(t, c.line)
			if b.language == "console" {
				assert.NoError(t, compareOutput(c.output, r.Stdout, r.Stderr), "%s\n%s", b, r)
			}
		}
	}
}

func (term *terminal) saveProgram(t *testing.T, b block) {
	name := "main.go"
	if strings.Contains(b.text, "\nfunc Test") {
		name = "main_test.go"
	}
	require.Empty(t, term.unrun, "no command has run these programs")
	require.NoError(t, os.WriteFile(filepath.Join(term.home, moduleFolder, name), []byte(b.text), 0o644))
	term.unrun = append(term.unrun, b)
}

var runsProgram = regexp.MustCompile(`^(mpirun|oshrun|go run|go test)\b`)

func (term *terminal) run(t *testing.T, line string) testjob.Result {
	t.Helper()
	own := filepath.Join(term.home, moduleFolder)
	if strings.HasPrefix(line, "go mod init") {
		term.dir = own
	}
	if term.dir == own && runsProgram.MatchString(line) {
		term.unrun = nil
	}
	script := term.history + strings.ReplaceAll(line, "/path/to/starling", `"$`+rootVariable+`"`)
	r := testjob.Command{Args: []string{"sh", "-ec", script}, Dir: term.dir, Env: term.env}.Run(t).OK()
	if strings.HasPrefix(line, "cd ") || strings.HasPrefix(line, "export ") {
		term.history += line + "\n"
	}
	if _, why, found := strings.Cut(r.Stderr, onlyChecked); found {
		why, _, _ = strings.Cut(why, "\n")
		t.Logf("%s%s: %s", onlyChecked, why, line)
	}
	return r
}

type command struct {
	line   string
	output []string
}

func (b block) commands() (commands []command) {
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
		line = strings.TrimSuffix(line, "\n")
		typed, prompted := strings.CutPrefix(line, "$ ")
		if prompted || b.language == "sh" || len(commands) == 0 {
			commands = append(commands, command{line: typed})
		} else {
			last := &commands[len(commands)-1]
			last.output = append(last.output, line)
		}
	}
	return commands
}

// compareOutput wants each line that is shown among those printed. All of stdout must be shown,
// unless a line is "..." alone; notices on stderr depend on the machine.
func compareOutput(shown []string, stdout, stderr string) error {
	isNewline := func(r rune) bool { return r == '\n' }
	out, notices := strings.FieldsFunc(stdout, isNewline), strings.FieldsFunc(stderr, isNewline)
	take := func(lines *[]string, pattern *regexp.Regexp) bool {
		i := slices.IndexFunc(*lines, pattern.MatchString)
		if i >= 0 {
			*lines = slices.Delete(*lines, i, i+1)
		}
		return i >= 0
	}
	for _, line := range shown {
		if line == "..." || line == "" {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
		if !take(&out, pattern) && !take(&notices, pattern) {
			return fmt.Errorf("shown, but not printed: %q", line)
		}
	}
	if len(out) > 0 && !slices.Contains(shown, "...") {
		return fmt.Errorf("printed, but not shown: %q", out)
	}
	return nil
}

func TestCompareOutput(t *testing.T) {
	assert.NoError(t, compareOutput([]string{"b", "a ... s", "e"}, "a 1.5 s\nb\n", "notice\ne\n"))
	assert.NoError(t, compareOutput([]string{"a", "..."}, "a\nb\n", ""))
	assert.ErrorContains(t, compareOutput([]string{"a"}, "a\nb\n", ""), "not shown")
	assert.ErrorContains(t, compareOutput([]string{"a", "a"}, "a\n", ""), "not printed")
	assert.ErrorContains(t, compareOutput([]string{"a.c", "..."}, "abc\n", ""), "not printed")
}
