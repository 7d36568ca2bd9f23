package manual

import (
	"strings"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

func TestMain(m *testing.M) { testjob.Main(m, standIns()) }

// linksPrograms leaves a test to the long run, in which it runs beside the others.
func linksPrograms(t *testing.T) {
	t.Helper()
	testenv.NeedLong(t, "links programs")
	t.Parallel()
}

// moduleCache returns the tester's, with all that Starling requires, so that a new module needs no network.
func moduleCache(t *testing.T) string {
	return strings.TrimSpace(testjob.Command{Args: []string{"sh", "-ec", "go mod download; go env GOMODCACHE"}}.Run(t).OK().Stdout)
}
