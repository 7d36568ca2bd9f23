package launcher

import (
	"context"
	"flag"
	"maps"
	"runtime"
	"strconv"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// programs are all that the tests can start, with those of beginners and of the cluster.
var programs = map[string]func(){
	"abort":               inMain(abortTogether),
	"abortPEs":            func() { shmem.Main(abortPEs) },
	"badGob":              inMain(badGob),
	"careless":            inMain(careless),
	"cpus":                printCPUs,
	"deadlock":            inMain(deadlock),
	"deferred":            deferred,
	"everyWait":           inMain(everyWait),
	"fails":               inMain(failOnLastRank),
	"healthy":             inMain(healthy),
	"hello":               inMain(hello),
	"impatient":           inMain(orphaned, mpi.WithParam("mpi_hang_notice", "1s")),
	"leavesADoneChannel":  inMain(leavesADoneChannel),
	"legalDeparture":      inMain(legalDeparture),
	"listen":              listen,
	"misbehave":           misbehave,
	"oneSided":            inMain(oneSided),
	"orphaned":            inMain(orphaned),
	"otherRoots":          inMain(otherRoots),
	"parent":              inMain(parent),
	"procs":               inMain(printProcs),
	"recovers":            recovers,
	"save":                inMain(save),
	"servesAfterAPause":   servesAfterAPause,
	"servesInFinalize":    inMain(servesInFinalize),
	"slowToRelease":       slowToRelease,
	"sum":                 inMain(sum),
	"survivors":           survivors,
	"tidy":                tidy,
	"traced":              inMain(traced),
	"unblocked":           inMain(unblocked),
	"untidy":              inMain(untidy),
	"wait":                inMain(waitForever),
	"waitsForTheDeparted": inMain(waitsForTheDeparted),
	"wrap":                wrap,
}

func TestMain(m *testing.M) {
	// Most of these tests wait for a job, so go test's limit of one a core is too low. Its flag still overrides this.
	must(flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))))
	maps.Copy(programs, beginnersPrograms)
	testjob.Main(m, programs)
}

func inMain(body func(context.Context, *mpi.Comm) error, opts ...mpi.Option) func() {
	return func() { mpi.Main(body, opts...) }
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func value[T any](v T, err error) T { must(err); return v }

func errOf[T any](_ T, err error) error { return err }
