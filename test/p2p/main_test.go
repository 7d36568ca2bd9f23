package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){"exchange": exchange, "streams": func() { mpi.Main(streams) }})
}

// TestTwoRanks runs its checks in one job a fabric, since starting a job costs more than most of them.
func TestTwoRanks(t *testing.T) {
	fabrics := testfabric.Usual(testfabric.All())
	if testenv.Brief() { // The PMLs have their kit too.
		fabrics = testfabric.Named("vader", "tcp")
	}
	testfabric.On(t, fabrics, 2, func(t *testing.T, world *mpi.Comm) {
		for _, check := range []func(*testing.T, *mpi.Comm){
			checkManyGoroutines, // It comes first, so that its goroutines race to connect.
			checkEverySize, checkDerivedTypes, checkStridedOnEitherSide, checkTruncation, checkEmptyMessagesToSelf,
			checkOrderAcrossProtocols, checkCancel,
			checkProbe, checkMatchedProbeHidesTheMessage, checkProbeEndsWithItsContext, checkEachMessageGoesToOneProber,
		} {
			check(t, world)
			require.NoError(t, world.Barrier()) // No wildcard may take a message of the next check.
		}
	})
}
