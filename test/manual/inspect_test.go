package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// goFlags are the flags of the go command itself that the pages use.
var goFlags = []string{"all", "benchtime", "count", "cover", "fuzztime", "o", "race", "tags", "timeout", "v"}

// inspectGo checks a go command that is not run: its packages exist, and have the flags that it
// gives and the tests that it names.
func inspectGo(dir string, args []string) error {
	if len(args) > 2 && args[1] == "-C" {
		return inspectGo(filepath.Join(dir, args[2]), slices.Concat(args[:1], args[3:]))
	}
	var source strings.Builder
	for i, arg := range args {
		if !strings.HasPrefix(arg, "./") && (arg != "." || args[i-1] == "-bench") {
			continue
		}
		folder, recursive := strings.CutSuffix(arg, "/...")
		files, _ := filepath.Glob(filepath.Join(dir, folder, "*.go"))
		if _, err := os.Stat(filepath.Join(dir, folder)); err != nil || len(files) == 0 && !recursive {
			return fmt.Errorf("there is no package %s", arg)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			source.Write(text)
		}
	}
	for i, arg := range args {
		flag, isFlag := strings.CutPrefix(arg, "-")
		flag, _, _ = strings.Cut(flag, "=")
		kind, selects := map[string]string{"run": "(?:Test|Example)", "bench": "Benchmark", "fuzz": "Fuzz"}[flag]
		switch {
		case !isFlag || slices.Contains(goFlags, flag):
		case selects && i+1 < len(args):
			if !hasFunction(source.String(), kind, args[i+1]) {
				return fmt.Errorf("%s %s selects nothing", arg, args[i+1])
			}
		case !strings.Contains(source.String(), `"`+flag+`"`):
			return fmt.Errorf("nothing declares the flag %s", arg)
		}
	}
	return nil
}

func hasFunction(source, kind, pattern string) bool {
	pattern, _, _ = strings.Cut(pattern, "/")
	return pattern == "^$" || slices.ContainsFunc(regexp.MustCompile(`\nfunc (`+kind+`\w*)`).FindAllStringSubmatch(source, -1), func(match []string) bool {
		selected, _ := regexp.MatchString(pattern, match[1])
		return selected
	})
}

func TestInspectGo(t *testing.T) {
	for command, complaint := range map[string]string{
		"test ./test/none":                  "no package",
		"test ./test/layers -run Upward":    "selects nothing",
		"test ./test/layers -bench Imports": "selects nothing",
		"test ./test/layers -soak.time 1s":  "nothing declares",
	} {
		assert.ErrorContains(t, inspectGo(root, strings.Fields(command)), complaint)
	}
}
