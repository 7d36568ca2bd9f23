package stress

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/starling-mpi/starling/internal/launcher/mpirun"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// programs are all that the tests can start.
var programs = map[string]func(){
	"plan":     metered(func() int { return mpirun.Main("mpirun") }),
	"init":     metered(initAndFinalize),
	"doomed":   doomed,
	"stalling": inMain(stalling),
}

func TestMain(m *testing.M) { testjob.Main(m, programs) }

func inMain(body func(*mpi.Comm) error) func() {
	return func() { mpi.Main(func(_ context.Context, world *mpi.Comm) error { return body(world) }) }
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

// field returns the number after a name, or -1.
func field(text, name string) int {
	n := -1
	if _, rest, found := strings.Cut(text, name); found {
		_, _ = fmt.Sscan(rest, &n)
	}
	return n
}
