package cmdline

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

// parse reads a line whose only file, "apps", has some text.
func parse(line, apps string) (*Command, error) {
	return Parse(strings.Fields(line), func(path string) (string, error) {
		if path != "apps" {
			return "", fs.ErrNotExist
		}
		return apps, nil
	})
}

func mustParse(t *testing.T, line string) *Command {
	t.Helper()
	c, err := parse(line, "-n 3 fromfile")
	require.NoError(t, err, line)
	return c
}

func sampleValues(o *option) string {
	special := map[string]string{
		"map-by": "node", "rank-by": "node", "bind-to": "core", "display": "map", "output": "tag", "mca": "btl self", "app": "apps",
		"prepend-env": "A b", "append-env": "A b", "genv": "A b", "fwd-environment": "", "help": "", "display-topo": "", "ppr": "2:node", "runtime-options": "timeout=2",
		"forward-signals": "USR1", "with-ft": "no", "max-restarts": "0", "stream-buffering": "0",
	}
	if values, found := special[strings.Fields(o.names)[0]]; found || o.values == "" {
		return values
	}
	return "2"
}

func TestEveryNameInEveryForm(t *testing.T) {
	plain := mustParse(t, "prog")
	seen := map[string]bool{}
	for _, o := range options {
		names, values := strings.Fields(o.names), sampleValues(o)
		program := " prog"
		if names[0] == "app" {
			program = ""
		}
		for _, name := range names {
			require.False(t, seen[name], "%s is in the table twice", name)
			seen[name] = true
			forms := []string{"-" + name + " " + values, "--" + name + " " + values}
			if values != "" {
				forms = append(forms, "-"+name+"="+values, "--"+name+"="+values)
			}
			for _, form := range forms {
				got, err := parse(form+program, "-n 3 fromfile")
				switch {
				case o.instead != "":
					require.ErrorContains(t, err, name+" is not supported; ")
				case o.set == nil || slices.Contains(conditional, o):
					require.Equal(t, plain, got, form)
				default:
					require.Equal(t, mustParse(t, "--"+names[0]+" "+values+program), got, form)
					require.NotEqual(t, plain, got, "%s changes nothing", form)
				}
			}
		}
	}
}

func TestLinesThatMeanTheSame(t *testing.T) {
	for line, same := range map[string]string{
		"--use- --do --bys --pmix a b p":        "--use-hwthread-cpus --do-not-launch --byslot --mca a b p",
		"--oversub p":                           "--oversubscribe p",
		"--map-by :OVERSUBSCRIBE p":             "--oversubscribe p",
		"--map-by node --oversubscribe p":       "--map-by NODE:oversubscribe p",
		"--map-by node:pe=2,nolocal p":          "--map-by node:PE=2 --nolocal p",
		"--map-by pe-list=0,2:hwtcpus p":        "--cpu-set 0,2 --use-hwthread-cpus p",
		"--oversubscribe --nooversubscribe p":   "--nooversubscribe p",
		"-np 2 -np 3 p":                         "-np 3 p",
		"-np 0 p":                               "p",
		"-- p":                                  "p",
		"p :":                                   "p",
		"--map-by ppr:2:core --map-by slot p":   "--byslot p",
		"--bynode p":                            "--map-by node p",
		"--bycore --bind-to-core p":             "--map-by core --bind-to core p",
		"--bysocket --bind-to-socket p":         "--map-by package --bind-to package p",
		"--bind-to-none p":                      "--bind-to NONE p",
		"--pernode p":                           "-N 1 p",
		"--npersocket 2 p":                      "--map-by ppr:2:socket p",
		"-H a -H b,a p":                         "-H a,b,a p",
		"--output tag,timestamp,merge p":        "--tag-output --timestamp-output --merge-stderr-to-stdout p",
		"--output dir=d:nocopy p":               "--output-filename d:NOCOPY p",
		"--display map,bind,allocation p":       "--display-map --report-bindings --display-allocation p",
		"--timeout 90 p":                        "--timeout 1m30s p",
		"--default-hostfile f p":                "--mca orte_default_hostfile f p",
		"--tune= p":                             "p",
		"--stdin 3,0,3 p":                       "--stdin 0,3 p",
		"--tune a,b p":                          "--tune b --am a p",
		"--allow-run-as-root -v --tmpdir /t p":  "p",
		"-np 2 --help --no-such-option":         "-np 2 -h",
		"--bind-to core:if-supported,ordered p": "--bind-to core:ordered --bind-to :if-supported p",
	} {
		require.Equal(t, mustParse(t, same), mustParse(t, line), line)
	}
}

func TestValues(t *testing.T) {
	c := mustParse(t, "-n 1 -x A=b=c -x B -wdir d --path x:y --hostfile h --stdin all --output-filename o:nocopy --timeout 1.5 "+
		"--mca a 1 -mca=a 2 --prefix /p -s --get-stack-traces valgrind -q --np=3 a:b : -n 3 -x C -- -odd")
	require.Equal(t, &Command{
		Segments: []Segment{
			{Argv: []string{"valgrind", "-q", "--np=3", "a:b"}, Count: 1, Exports: []string{"A=b=c", "B"}, Dir: "d", Path: []string{"x", "y"}, Hostfile: "h"},
			{Argv: []string{"-odd"}, Count: 3, Exports: []string{"C"}},
		},
		Params:  []mcatext.Setting{{Name: "a", Value: "1"}, {Name: "a", Value: "2"}},
		StdinTo: []int{launcher.StdinAll}, Output: launcher.Output{Dir: "o", NoCopy: true}, Timeout: new(1500 * time.Millisecond),
		Prefix: "/p", PreloadBinary: true, StackTraces: true,
	}, c)
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		"":                      "no program to run",
		"-np 2":                 "no program to run",
		"-np":                   "-np needs a value: -np N",
		"--mca btl":             "--mca needs a value: --mca NAME VALUE",
		"--mca btl=self p":      `"btl=self" is not a parameter's name`,
		"-np x p":               `-np x: "x" is not a whole number`,
		"-np -1 p":              `-np -1: "-1" is not a whole number`,
		"-np 99999999999 p":     "from 0 to 1048576",
		"-N 0 p":                "from 1 to",
		"-n2 p":                 "did you mean -n 2?",
		"-np4 p":                "did you mean -np 4?",
		"--hostflie f p":        "did you mean --hostfile?",
		"--bind_to core p":      "did you mean --bind-to?",
		"--frobnicate p":        "unknown option --frobnicate; --help",
		"--time 3 p":            "ambiguous; did you mean --timestamp-output or --timeout?",
		"–np 2 p":               "typeset dash",
		"--tag-output=yes p":    "takes no value",
		"-x =1 p":               "not a variable's name",
		"-x -np 2 p":            "not a variable's name",
		"--wdir= p":             "empty",
		"--output dir p":        "empty",
		"--output xml p":        "XML is not supported",
		"--display top0 p":      "did you mean topo?",
		"--stdin some p":        "give a rank, all or none",
		"--timeout -1 p":        "not a time",
		"--timeout soon p":      "not a time",
		"--map-by sockte p":     "did you mean socket?",
		"--map-by dist p":       "not supported",
		"--map-by ppr:2 p":      "ppr needs a count and an object",
		"--map-by ppr:0:node p": "from 1 to",
		"--map-by ppr:1:rack p": `unknown object "rack"`,
		"--map-by core:PE=0 p":  "from 1 to",
		"--map-by core:fast p":  `unknown modifier "fast"`,
		"--rank-by age p":       `unknown ranking "age"`,
		"--bind-to coer p":      "did you mean core?",
		"--cpu-set 3-1 p":       "a list looks like",
		"-H a:b p":              "-H a:b: the slots",
		"a : : b":               "part 2 of the command",
		"a : -n 2":              "part 2 of the command",
		"--app apps p":          `"p" cannot follow it`,
		"--app missing":         "--app: file does not exist",
	} {
		_, err := parse(line, "")
		require.ErrorContains(t, err, want, line)
	}
}

func TestAppFile(t *testing.T) {
	c, err := parse("-x A --app apps --tag-output", "# two programs\n\n-np 1 ./a 'x y' \"it's\" '' a#b # note\n\t-np 2 -x B=\"1 2\" ./b")
	require.NoError(t, err)
	require.True(t, c.Output.Tag)
	require.Equal(t, []Segment{
		{Argv: []string{"./a", "x y", "it's", "", "a#b"}, Count: 1, Exports: []string{"A"}},
		{Argv: []string{"./b"}, Count: 2, Exports: []string{"B=1 2"}},
	}, c.Segments)

	for text, want := range map[string]string{
		"# none\n":      "apps names no program",
		"a\n-np x b":    "apps:2: -np x:",
		"a\n\n-np 2\n":  "apps:3: part 2",
		"a 'b":          `apps:1: the quote at "'b" is not closed`,
		"a\n--app apps": "apps:2: one app file cannot name another",
	} {
		_, err := parse("--app apps", text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestTuneFile(t *testing.T) {
	var tuning Tuning
	require.NoError(t, tuning.Parse("f", "# note\n-x A=1 -x B --mca a 1 -mca b 'x y'\n\nC = self, tcp # note\n-x D = 4\n"))
	require.Equal(t, Tuning{
		Exports: []string{"A=1", "B", "D=4"},
		Params: []mcatext.Setting{
			{Name: "a", Value: "1", Source: "f:2"}, {Name: "b", Value: "x y", Source: "f:2"}, {Name: "c", Value: "self, tcp", Source: "f:4"},
		},
	}, tuning)
	for _, bad := range []string{"-np 2", "--mca a", "-x", "btl self", "= 1", "-x A 'b"} {
		require.ErrorContains(t, new(Tuning).Parse("f", "\n"+bad), "f:2: ", bad)
	}
}

func TestHelpIsShort(t *testing.T) {
	lines := strings.Split(Help("oshrun"), "\n")
	require.LessOrEqual(t, len(lines), 60)
	require.Contains(t, lines[2], "oshrun -np 4")
	for _, line := range lines {
		require.LessOrEqual(t, len(line), 100, line)
	}
}

func TestManualNamesEveryOption(t *testing.T) {
	named := regexp.MustCompile("`--?[\\w-]+").FindAllString(fixture.Read(t, "../../../docs/mpirun.md"), -1)
	for _, o := range options {
		for name := range strings.FieldsSeq(o.names) {
			require.True(t, slices.Contains(named, "`"+dashed(name)), "docs/mpirun.md lacks %s", dashed(name))
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-np=2 -H a:2,n[1-2] --map-by ppr:2:socket:PE=2 --bind-to core:overload-allowed -x A=1 --mca a b p x : -n 1 q", "")
	f.Add("--stdin 1 --output dir=d:nocopy --timeout 2 --app apps", "-n 1 'a b' # c\n\n-n 2 d : e")
	f.Fuzz(func(t *testing.T, line, apps string) {
		c, err := parse(line, apps)
		if err != nil || c.Help || c.Version {
			return
		}
		require.NotEmpty(t, c.Segments)
		for _, s := range c.Segments {
			require.NotEmpty(t, s.Argv[0])
			require.GreaterOrEqual(t, s.Count, 0)
		}
	})
}

func FuzzTuneFile(f *testing.F) {
	f.Add("# note\n-x A=1 --mca a 'b c'\nd = e # f\n")
	f.Fuzz(func(t *testing.T, text string) {
		var tuning Tuning
		if err := tuning.Parse("f", text); err != nil {
			require.Regexp(t, `^f:\d+: `, err.Error())
			return
		}
		for _, s := range tuning.Params {
			require.NoError(t, checkParamName(s.Name))
		}
		for _, export := range tuning.Exports {
			require.NoError(t, CheckExport(export))
		}
	})
}
