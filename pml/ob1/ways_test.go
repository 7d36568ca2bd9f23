package ob1

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
)

func TestChooserFollowsTheFastestWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock moves only in Sleep
		const all = btl.WayPipelined | btl.WayRead | btl.WaySplit
		var chooser wayChooser
		from := &peer{limits: btl.Limits{Ways: all}}
		share := func(size int, fastest btl.Way) float64 {
			const messages = 20_000
			chosen := 0
			for range messages {
				recv := &receive{peer: from, size: size}
				if chooser.start(recv, all, false, false) == fastest {
					chosen++
				} else {
					time.Sleep(time.Microsecond)
				}
				time.Sleep(time.Microsecond)
				chooser.finish(recv)
			}
			return float64(chosen) / messages
		}
		for _, fastest := range []btl.Way{btl.WaySplit, btl.WayPipelined, btl.WayRead} {
			require.Greater(t, share(1<<20, fastest), 0.9)
			require.Greater(t, share(1<<26, fastest), 0.9)
			require.Greater(t, share(1<<16, btl.WayPipelined), 0.9, "each size has its own race")
		}
	})
}

func TestChooserIsNotFooledByAColdRing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const all, size, lap = btl.WayPipelined | btl.WayRead | btl.WaySplit, 64 << 10, 16
		var chooser wayChooser
		from := &peer{limits: btl.Limits{Ways: all}}
		inARow := 0
		for range 500 {
			recv := &receive{peer: from, size: size}
			if inARow++; chooser.start(recv, all, false, false) != btl.WayPipelined {
				inARow = 0
				time.Sleep(2 * time.Microsecond)
			} else if inARow <= lap {
				time.Sleep(3 * time.Microsecond)
			} else {
				time.Sleep(time.Microsecond)
			}
			chooser.finish(recv)
		}
		require.Greater(t, inARow, 400)
	})
}
