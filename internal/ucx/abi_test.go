//go:build cgo && linux

package ucx

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

var (
	constantPattern = regexp.MustCompile(`(?m)^\t(UC[PS]_\w+) =`)
	scalarPattern   = regexp.MustCompile(`(?m)^typedef (?:u?int\d+_t |unsigned |void \*)(\w+);`)
	pointerPattern  = regexp.MustCompile(`(?m)^typedef (?:struct \w|\w+ \(\*)[^;]*;`)
	structPattern   = regexp.MustCompile(`(?s)typedef struct \{\n(.*?)\} (\w+);`)
	fieldPattern    = regexp.MustCompile(`(?m)(\w+)(?:\)\(.*\))?;$`) // It skips the arrays of spare room.
)

// probeOf returns the body of a C program that prints all that abi.h declares.
func probeOf(t *testing.T, abi string) string {
	var c strings.Builder
	show := func(format string, args ...any) {
		expression := fmt.Sprintf(format, args...)
		fmt.Fprintf(&c, "printf(\"%s = %%lld\\n\", (long long)(%[1]s));\n", expression)
	}
	constants, structs := constantPattern.FindAllStringSubmatch(abi, -1), structPattern.FindAllStringSubmatch(abi, -1)
	scalars, pointers := scalarPattern.FindAllStringSubmatch(abi, -1), pointerPattern.FindAllString(abi, -1)
	require.Len(t, constants, strings.Count(abi, " = "), "a constant has escaped the test")
	require.Equal(t, strings.Count(abi, "typedef"), len(structs)+len(scalars)+len(pointers), "a type has escaped the test")

	for _, constant := range constants {
		show("%s", constant[1])
	}
	for _, scalar := range scalars {
		show("sizeof(%s)", scalar[1])
	}
	for _, s := range structs {
		for _, field := range fieldPattern.FindAllStringSubmatch(s[1], -1) {
			show("offsetof(%s, %s)", s[2], field[1])
			show("sizeof(((%s *)0)->%s)", s[2], field[1])
		}
		fmt.Fprintf(&c, "fprintf(stderr, \"%s %%zu\\n\", sizeof(%[1]s));\n", s[2])
	}
	c.WriteString("#define SAME(result, name, parameters) result name parameters;\nUCX_FUNCTIONS(SAME)\n")

	// C lets a type or a function be declared again only if nothing differs.
	return "#include \"functions.h\"\n" + strings.Join(pointers, "\n") + "\nint main(void) {\n" + c.String() + "}\n"
}

// runProbe returns what the program prints, and the sizes of the structs.
func runProbe(t *testing.T, source string, flags ...string) (facts string, sizes map[string]int) {
	program := filepath.Join(t.TempDir(), "probe")
	compile := exec.Command("cc", append(flags, "-I.", "-o", program, "-x", "c", "-")...)
	compile.Stdin = strings.NewReader(source)
	output, err := compile.CombinedOutput()
	require.NoError(t, err, "%s", output)

	var listing strings.Builder
	run := exec.Command(program)
	run.Stderr = &listing
	output, err = run.Output()
	require.NoError(t, err)
	sizes = map[string]int{}
	for line := range strings.Lines(listing.String()) {
		var name string
		var size int
		_, err := fmt.Sscan(line, &name, &size)
		require.NoError(t, err)
		sizes[name] = size
	}
	return string(output), sizes
}

func TestDeclarationsMatchHeaders(t *testing.T) {
	probe := probeOf(t, fixture.Read(t, "abi.h"))
	ours, ourSizes := runProbe(t, "#include \"abi.h\"\n"+probe)

	compare := func(t *testing.T, prefix string) {
		include := filepath.Join(prefix, "include")
		if _, err := os.Stat(filepath.Join(include, "ucp/api/ucp.h")); err != nil {
			testenv.Missing(t, "UCX's headers are not installed (Debian: libucx-dev): "+err.Error())
		}
		theirs, theirSizes := runProbe(t, "#include <ucp/api/ucp.h>\n#include <ucs/debug/log_def.h>\n"+probe, "-I"+include)
		require.Equal(t, theirs, ours)
		for name, size := range theirSizes {
			require.GreaterOrEqual(t, ourSizes[name], size, name)
		}
	}
	t.Run("system", func(t *testing.T) { compare(t, "/usr") })
	t.Run("other", func(t *testing.T) { compare(t, testenv.OtherUCX(t)) })
}
