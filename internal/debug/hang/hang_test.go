package hang_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/debug/hang"
)

func waitsFor(peer int, d time.Duration) hang.State {
	return hang.State{Lines: []hang.Line{{Kind: hang.Blocked, Text: fmt.Sprint("waits for ", peer), Peer: peer, For: d}}}
}

func TestReportFoldsAndFindsTheCycle(t *testing.T) {
	var ranks []hang.Rank
	for rank, peer := range []int{2, 2, 4, 2, 2} {
		ranks = append(ranks, hang.Rank{State: waitsFor(peer, time.Duration(9-rank)*time.Second), Host: "aaaab"[rank:][:1], Pid: 100 + rank, Status: "running"})
	}
	require.Equal(t, `  ranks 0-1,3-4 on a and elsewhere: running
    waits for 2, for 5s
  rank 2 on a (pid 102): running
    waits for 4, for 7s
  rank 2 waits for 4, which waits for 2`, hang.Report(ranks))
}

func TestReportIsBoundedAndKeepsTheRankThatDoesNotWait(t *testing.T) {
	ranks := make([]hang.Rank, 10_000)
	for rank := range 9999 {
		ranks[rank].State = waitsFor((rank+1)%9999, time.Second)
	}
	ranks[9999].Lines = []hang.Line{hang.Notef("computes")}
	report := hang.Report(ranks)
	require.Less(t, len(report), 4000)
	require.Contains(t, report, "rank 9999:\n    computes")
	require.Contains(t, report, "not shown: ranks 23-9998")
	require.Contains(t, report, "which waits for 7, and so on round 9999 ranks to 9998, which waits for 0")
}

func TestDetector(t *testing.T) {
	samplesUntilHang := func(state func(sample int) hang.State, atWork bool) int {
		detector := hang.Detector{Timeout: time.Second}
		for sample := 1; sample < 100; sample++ {
			other := state(sample)
			if other.AtWork = atWork; detector.Hangs([]hang.State{waitsFor(1, 0), other}) {
				return sample
			}
		}
		return 0
	}
	blocked := func(int) hang.State { return waitsFor(0, 0) }
	require.Equal(t, 4, samplesUntilHang(blocked, false))
	require.Equal(t, 24, samplesUntilHang(func(int) hang.State { return hang.State{Lines: []hang.Line{hang.Notef("computes")}} }, false), "in no call")
	require.Zero(t, samplesUntilHang(blocked, true))
	require.Zero(t, samplesUntilHang(func(sample int) hang.State {
		return hang.State{Activity: uint64(sample), Lines: blocked(0).Lines}
	}, false))
}

func FuzzDecode(f *testing.F) {
	f.Add(waitsFor(0, time.Second).Encode())
	f.Add(`{"Lines":[{"Kind":2,"Peer":99,"For":-1,"Text":"a\nb"}]}`)
	f.Add("plain words\n\t\xff")
	f.Fuzz(func(t *testing.T, text string) {
		state := hang.Decode(text)
		require.Equal(t, state, hang.Decode(state.Encode()))
		require.Less(t, strings.Count(hang.Report([]hang.Rank{{State: state}}), "\n"), 20)
	})
}
