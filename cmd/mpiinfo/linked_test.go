package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestEveryDeclarationIsLinked(t *testing.T) {
	testenv.NeedLong(t, "reads the whole module")
	linked := goList(t, "-deps", ".")
	declares := regexp.MustCompile(`\bmca\.(Int|Size|Float|Duration|Bool|String|List|Enum|NewFramework)[(\[]|\bFramework\.Register\(`)
	const eachLibraryFile = `{{if ne .Name "main"}}{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	declaring := 0
	for _, line := range goList(t, "-f", eachLibraryFile, "../../...") {
		pkg, file, _ := strings.Cut(line, " ")
		if declares.MatchString(fixture.Read(t, file)) && !strings.Contains(pkg, "/examples/") && !strings.HasSuffix(pkg, "test") {
			declaring++
			require.Contains(t, linked, pkg, "mpiinfo does not show what %s declares; import it in linked.go", file)
		}
	}
	require.Positive(t, declaring)
}
