package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/version"
	"github.com/starling-mpi/starling/mca"
)

func init() {
	demo := mca.NewFramework[int]("demo", "for tests").Alias("sample")
	demo.Register(mca.Component[int]{Name: "fast", Aliases: []string{"quick"}, Priority: 50, Help: "goes fast"})
	demo.Register(mca.Component[int]{Name: "slow", Priority: 5, Help: "goes slowly", OnlyByName: true})
	mca.Size("demo_fast_limit", 4096, "largest message").Range(1, 1<<20).Level(2)
	mca.Enum("demo_slow_gait", "walk", "how to go: on foot", mca.Choice{Number: 1, Name: "walk"}, mca.Choice{Number: 2, Name: "crawl"}).Level(9).Agreed()
}

func mpiinfo(commandLine string, environ ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = execute(strings.Fields(commandLine), append([]string{"STARLING_SYSCONFDIR=/nonexistent"}, environ...), &out, &errs)
	return out.String(), errs.String(), status
}

func output(t *testing.T, commandLine string, environ ...string) string {
	t.Helper()
	stdout, stderr, status := mpiinfo(commandLine, environ...)
	require.Empty(t, stderr, commandLine)
	require.Zero(t, status, commandLine)
	return stdout
}

func TestSummary(t *testing.T) {
	out := output(t, "")
	for _, line := range []string{
		"Starling: " + version.Number,
		"Platform: " + runtime.GOOS + "/" + runtime.GOARCH,
		"MCA demo: fast (priority 50, also called quick) goes fast",
		"MCA demo: slow (priority 5, only on request) goes slowly",
	} {
		require.Contains(t, out, " "+line+"\n")
	}
	require.NotContains(t, out, `parameter "`)
	require.Contains(t, output(t, "--parsable"), "\nmca:demo:fast:priority:50\n")
}

func TestVersionAndHelpNeedNoValidParameters(t *testing.T) {
	const bad = "OMPI_MCA_demo=nonsense"
	for _, option := range []string{"--version", "-version", "-V"} {
		require.Equal(t, "mpiinfo (Starling) "+version.Number+"\n", output(t, option, bad))
	}
	for _, option := range []string{"--help", "-help", "--all -h"} {
		require.Equal(t, usage, output(t, option, bad))
	}
}

func TestBuildAndPaths(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	require.Equal(t, "Prefix: "+filepath.Dir(program), strings.TrimSpace(output(t, "--path prefix")))
	require.Equal(t, "path:sysconfdir:/nonexistent/starling\npath:userconfdir:/c/starling\n",
		output(t, "--path sysconfdir --path userconfdir --parsable", "XDG_CONFIG_HOME=/c"))
	require.Contains(t, output(t, "-c"), " Go: "+runtime.Version()+"\n")
}

func TestWhichParametersAreShown(t *testing.T) {
	const fast, slow, base = "demo_fast_limit demo_fast_priority", "demo_slow_gait demo_slow_priority", "demo demo_base_verbose"
	const everything = base + " " + fast + " " + slow
	for commandLine, want := range map[string]string{
		"--param demo fast":                   fast,
		"-param demo quick":                   fast,
		"--params=sample fast":                fast,
		"--param demo:fast":                   fast,
		"--param all fast":                    fast,
		"--param demo base":                   base,
		"--param demo fast,slow":              fast + " " + slow,
		"--param demo slow --param demo fast": fast + " " + slow,
		"--param demo all --level 9":          everything,
		"--param demo":                        everything,
		"--param all all":                     everything,
		"--all":                               everything,
		"-a --internal":                       everything,
		"--param demo all --level 1":          "demo",
		"-level=2":                            base + " demo_fast_limit",
		"-l 8 --param demo slow":              "demo_slow_priority",
		"--param mpi all":                     "",
	} {
		var names []string
		for _, match := range regexp.MustCompile(`parameter "(demo\w*)"`).FindAllStringSubmatch(output(t, commandLine), -1) {
			names = append(names, match[1])
		}
		require.Equal(t, want, strings.Join(names, " "), commandLine)
	}
}

func TestPrettyForm(t *testing.T) {
	require.Equal(t, `                MCA demo: fast (priority 50, also called quick) goes fast
           MCA demo fast: parameter "demo_fast_limit" (current value: "8192", data source: environment variable OMPI_MCA_demo_quick_limit, level: 2 user/detail, type: size, synonyms: demo_quick_limit)
                          largest message
                          Valid values: 1 to 1048576
                          Default: "4096"
`, output(t, "--param demo fast --level 3", "OMPI_MCA_demo_quick_limit=8k"))
}

func TestParsableForm(t *testing.T) {
	const key = "mca:demo:slow:param:demo_slow_gait:"
	for _, option := range []string{"--parsable", "-parseable"} {
		require.Contains(t, output(t, option+" --mca demo_slow_gait 2 --param demo slow"), key+strings.Join([]string{
			"value:crawl", "source:command line", "default:walk", "level:9", `help:"how to go: on foot"`,
			"enumerator:value:1:walk", "enumerator:value:2:crawl", "type:enum\n",
		}, "\n"+key))
	}
}

func TestJSONFormReflectsFiles(t *testing.T) {
	path := fixture.File(t, "job.conf", "demo_fast_limit = 1k")
	require.JSONEq(t, `{
		"frameworks": [{"name": "demo", "aliases": ["sample"], "help": "for tests",
			"components": [{"name": "fast", "aliases": ["quick"], "priority": 50, "help": "goes fast"}]}],
		"parameters": [{"name": "demo_fast_limit", "aliases": ["demo_quick_limit"], "framework": "demo", "component": "fast",
			"type": "size", "value": "1024", "source": "`+path+`:1", "default": "4096", "level": 2,
			"help": "largest message", "accepts": "1 to 1048576"}]
	}`, output(t, "--json --param demo fast -l 2", "OMPI_MCA_mca_base_param_files="+path))

	var everything map[string]any
	require.NoError(t, json.Unmarshal([]byte(output(t, "--all --json")), &everything))
	require.Equal(t, version.Number, everything["version"])
	require.Len(t, everything, 5)
}

func TestNearMissWarns(t *testing.T) {
	_, stderr, status := mpiinfo("--mca=demo_fast_limt 1")
	require.Zero(t, status)
	require.Equal(t, "mpiinfo: warning: unknown parameter demo_fast_limt (command line) is ignored; did you mean demo_fast_limit?\n", stderr)
}

func TestBadCommandLine(t *testing.T) {
	for commandLine, want := range map[string]string{
		"--parsible":              "did you mean --parsable?",
		"--frobnicate":            "mpiinfo --help",
		"demo":                    "write --param FRAMEWORK all",
		"--all demo":              `--all takes no value, but "demo" follows it`,
		"--param":                 "needs a framework and a component",
		"--param dmeo all":        "did you mean demo?",
		"--param demo fats":       `no demo component is named "fats"; choose from all, base, fast, slow; did you mean fast?`,
		"--level":                 "from 1 to 9",
		"--level 10":              `from 1 to 9, not "10"`,
		"--path":                  "needs a name",
		"--path libdir":           "choose from all, bindir, prefix",
		"--mca demo":              "needs a name and a value",
		"--mca demo_fast_limit 0": `demo_fast_limit = "0" (command line): must be from 1 to 1048576`,
	} {
		stdout, stderr, status := mpiinfo(commandLine)
		require.Equal(t, 1, status, commandLine)
		require.Empty(t, stdout, commandLine)
		require.Contains(t, stderr, want, commandLine)
	}
}

func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{"", "--param demo all -l=3 --json", "-mca=a b - -- =", "--path all --parsable"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, commandLine string) {
		stdout, stderr, status := mpiinfo(commandLine)
		if status != 0 {
			require.Empty(t, stdout)
			require.Regexp(t, "^mpiinfo: ", stderr)
		}
	})
}
