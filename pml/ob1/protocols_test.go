package ob1

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
)

const allProtocols = btl.WayPipelined | btl.WayRead | btl.WaySplit

// move passes messages through a chooser, each taking so many microseconds of a synctest bubble's clock,
// and returns how many took each protocol.
func move(chooser *protocolChooser, messages, size int, micros func(btl.Way) int) map[btl.Way]int {
	chosen := map[btl.Way]int{}
	for range messages {
		recv := &receive{size: size}
		protocol := chooser.start(recv, allProtocols, false, false)
		chosen[protocol]++
		time.Sleep(time.Duration(micros(protocol)) * time.Microsecond)
		chooser.finish(recv, false)
	}
	return chosen
}

func costs(pipelined, read, split int) func(btl.Way) int {
	micros := map[btl.Way]int{btl.WayPipelined: pipelined, btl.WayRead: read, btl.WaySplit: split}
	return func(protocol btl.Way) int { return micros[protocol] }
}

func TestChooserFollowsTheFastestProtocol(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chooser protocolChooser
		for fastest, micros := range map[btl.Way]func(btl.Way) int{
			btl.WayPipelined: costs(4, 5, 5), btl.WayRead: costs(5, 4, 5), btl.WaySplit: costs(5, 5, 4),
		} {
			require.Greater(t, move(&chooser, 20_000, 1<<20, micros)[fastest], 18_000)
			require.Greater(t, move(&chooser, 20_000, 1<<26, micros)[fastest], 18_000)
			require.Greater(t, move(&chooser, 20_000, 1<<16, costs(4, 5, 5))[btl.WayPipelined], 18_000, "each size has its own trial")
		}
	})
}

func TestChooserSoonDropsAWinnerThatHasBecomeSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chooser protocolChooser
		move(&chooser, 1200, 1<<20, costs(3, 5, 4)) // This reaches the longest interval.
		require.Greater(t, move(&chooser, 300, 1<<20, costs(12, 5, 4))[btl.WaySplit], 200)
	})
}

func TestChooserIsNotFooledByAColdRing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lap = 16
		inARow := 0
		move(new(protocolChooser), 500, 64<<10, func(protocol btl.Way) int {
			if inARow++; protocol != btl.WayPipelined {
				inARow = 0
				return 2
			} else if inARow <= lap {
				return 3
			}
			return 1
		})
		require.Greater(t, inARow, 400)
	})
}

func TestAnExchangeIsRead(t *testing.T) {
	var chooser protocolChooser
	for range 20 {
		require.Equal(t, btl.WayRead, chooser.start(&receive{size: 1 << 20}, allProtocols, true, false))
	}
	require.Equal(t, btl.WaySplit, chooser.start(&receive{size: 1 << 20}, btl.WaySplit, true, false), "unless another protocol is forced")
}

func TestARankThatIsLateForAnExchangeReadsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chooser protocolChooser
		for round := range 20 {
			recv := &receive{size: 1 << 20}
			require.Equal(t, round > 0, chooser.start(recv, allProtocols, false, false) == btl.WayRead)
			chooser.finish(recv, true)
		}
		require.Greater(t, move(&chooser, 1000, 1<<20, costs(5, 5, 4))[btl.WaySplit], 900, "until the exchanges end")
	})
}

// burst starts so many messages at once and finishes them in order. It returns how many took each protocol.
func burst(chooser *protocolChooser, messages, size int, micros func(btl.Way) int) map[btl.Way]int {
	chosen, receives, protocols := map[btl.Way]int{}, make([]receive, messages), make([]btl.Way, messages)
	for i := range receives {
		receives[i].size = size
		protocols[i] = chooser.start(&receives[i], allProtocols, false, false)
	}
	for i, protocol := range protocols {
		chosen[protocol]++
		time.Sleep(time.Duration(micros(protocol)) * time.Microsecond)
		chooser.finish(&receives[i], false)
	}
	return chosen
}

func TestALongBurstHasItsOwnTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var chooser protocolChooser
		move(&chooser, 1200, 1<<20, costs(5, 3, 5))
		for fastest, micros := range map[btl.Way]func(btl.Way) int{btl.WayPipelined: costs(4, 3, 5), btl.WaySplit: costs(5, 3, 4)} {
			chosen := map[btl.Way]int{}
			for range 2000 {
				for protocol, n := range burst(&chooser, 16, 1<<20, micros) {
					chosen[protocol] += n
				}
			}
			require.Greater(t, chosen[fastest], 1700*12)
			require.InDelta(t, 1950*4, chosen[btl.WayRead], 50*4, "only the head is read")
		}
	})
}
