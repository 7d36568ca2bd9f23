package jobenv

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func join(t *testing.T, members []Member, settings ...string) []*Env {
	params := fixture.Params(t, strings.Join(settings, " "))
	envs := make([]*Env, len(members))
	require.NoError(t, errors.Join(fixture.Together(len(members), func(rank int) (err error) {
		envs[rank], err = Join(members[rank], params)
		return err
	})...))
	t.Cleanup(func() {
		for _, e := range envs {
			e.Stop()
			require.NoError(t, e.Close())
		}
	})
	return envs
}

func TestPretendNodes(t *testing.T) {
	for list, want := range map[string][]int{"": {0, 0, 0, 0, 0}, "a,b": {0, 1, 0, 1, 0}, "x:3,y:1": {0, 0, 0, 1, 0}, "b,a:2,c:9": {0, 1, 1, 2, 2}} {
		e := join(t, InProcess(inprocess.Conns(5)), "mpi_pretend_nodes="+list)[4]
		for rank, node := range want {
			require.Equal(t, node, e.Node(rank), list)
			require.Equal(t, node == want[4], e.Sibling(rank) != nil, list)
			require.True(t, e.SharesLoopback(rank))
		}
	}
	for _, list := range []string{"a:0", ":2", "a:x", "a:99999999999"} {
		_, err := mca.Load(mca.Sources{Program: []mca.Setting{{Name: "mpi_pretend_nodes", Value: list}}})
		require.ErrorContains(t, err, "is not NAME or NAME:RANKS")
	}
}

func TestJobMap(t *testing.T) {
	r, err := newJobMap([]procInfo{
		{Network: "x", Node: "x1", CPUs: []int{0}}, {Network: "y", Node: "y1", CPUs: []int{3}},
		{Network: "x", Node: "x2", CPUs: []int{1}}, {Network: "y", Node: "y1", CPUs: []int{3}},
	})
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 2, 1}, r.NodeOf)
	require.Equal(t, []node{{Network: 0}, {Network: 1, Kernel: 1, Oversubscription: job.AmongProcesses}, {Network: 0}}, r.Nodes)
	require.NotZero(t, r.Secret)

	_, err = newJobMap([]procInfo{{Version: "1"}, {Version: "2"}})
	require.ErrorContains(t, err, "rank 0 was built with Starling 1 and rank 1 with 2")
}

func TestDisagreementFailsAllRanksAlike(t *testing.T) {
	byDefault := mca.Setting{Name: "p", Value: "1", Source: "default"}
	set := func(value string) mca.Setting { return mca.Setting{Name: "p", Value: value, Source: "command line"} }
	for want, settings := range map[string][3]mca.Setting{
		"":                                     {byDefault, set("1"), byDefault},
		`p is "1" on rank 0 but "2" on rank 2`: {byDefault, byDefault, set("2")},
		`p is "2" on rank 0 but not set on rank 1`: {set("2"), byDefault, set("2")},
		"ranks 0 and 1 link different components":  {byDefault, {Name: "q", Source: "default"}, byDefault},
	} {
		envs := join(t, InProcess(inprocess.Conns(3)))
		for _, err := range fixture.Together(3, func(rank int) error { return envs[rank].Exchange(settings[rank : rank+1]) }) {
			if want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, job.ErrMismatch)
				require.ErrorContains(t, err, want)
			}
		}
	}
}

type countingConn struct {
	bootstrap.Conn
	gets *atomic.Int64
}

func (c countingConn) Get(rank int, key string) ([]byte, error) {
	c.gets.Add(1)
	return c.Conn.Get(rank, key)
}

func (c countingConn) Modex(ctx context.Context, topic string, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	return bootstrap.ModexByKeys(ctx, c, func(int) int { return 0 }, topic, mine, combine)
}

func TestStartingTakesAFewLookUpsARank(t *testing.T) {
	const ranks = 100
	var gets atomic.Int64
	conns := inprocess.Conns(ranks)
	for rank, conn := range conns {
		conns[rank] = countingConn{conn, &gets}
	}
	envs := join(t, InProcess(conns))
	require.NoError(t, errors.Join(fixture.Together(ranks, func(rank int) error {
		envs[rank].Put("a", []byte{byte(rank)})
		envs[rank].Put("b", nil)
		return envs[rank].Exchange(nil)
	})...))
	require.LessOrEqual(t, gets.Swap(0), int64(4*ranks))

	value, err := envs[3].Get(77, "a")
	require.NoError(t, err)
	require.Equal(t, []byte{77}, value)
	_, err = envs[3].Get(77, "c")
	require.ErrorIs(t, err, job.ErrNoKey)
	require.EqualValues(t, 1, gets.Load())
}

// Members without siblings take the ranks for processes, and link them by sockets.
func asProcesses(conns []bootstrap.Conn) (members []Member) {
	for _, conn := range conns {
		members = append(members, Member{Conn: conn})
	}
	return members
}

func TestSegment(t *testing.T) {
	for name, member := range map[string]func([]bootstrap.Conn) []Member{"goroutines": InProcess, "processes": asProcesses} {
		t.Run(name, func(t *testing.T) {
			envs := join(t, member(inprocess.Conns(3)))
			if envs[0].Node(1) != 0 {
				t.Skip("processes cannot share memory here")
			}
			ranks := []int{2, 0, 1}
			segments := make([]job.Segment, 3)
			share := func(key string, sizes ...int) []error {
				return fixture.Together(3, func(rank int) (err error) {
					segments[rank], err = envs[rank].Segment(ranks, key, sizes[rank])
					return err
				})
			}
			require.NoError(t, errors.Join(share("a", 5000, 5000, 5000)...))
			memory := segments[0].Bytes()
			memory[4999] = 7
			segments[0].Retire()
			require.Equal(t, byte(7), segments[1].Bytes()[4999])
			memory[0] = 1 // It must not fault.

			errs := share("b", 10, 20, 20)
			require.ErrorIs(t, errs[0], job.ErrMismatch)
			require.NoError(t, errors.Join(errs[1:]...))

			for _, err := range share("c", 1<<60, 1<<60, 1<<60) {
				require.ErrorContains(t, err, "cannot share 1152921504606846976 bytes")
			}
		})
	}
}

func TestFailureEndsTheWaitForASegment(t *testing.T) {
	group := inprocess.NewGroup(2, io.Discard)
	envs := join(t, InProcess(group.Conns()))
	go group.Fail(0, errors.New("rank 0 fell over"))
	_, err := envs[1].Segment([]int{0, 1}, "a", 1)
	require.ErrorIs(t, err, job.ErrPeerLost)
	require.ErrorContains(t, err, "rank 0 fell over")
}

func TestTheWaitForASegmentIsReported(t *testing.T) {
	group := inprocess.NewGroup(2, io.Discard)
	envs := join(t, InProcess(group.Conns()))
	envs[1].Start()
	waitOnRank0 := func(key string) <-chan error {
		ended := make(chan error)
		go func() {
			_, err := envs[1].Segment([]int{0, 1}, key, 1)
			ended <- err
		}()
		require.Eventually(t, func() (found bool) {
			envs[1].Driver().Inspect(func(in job.Inspection) {
				for _, w := range in.Waits() {
					found = w.Awaited[0].Call.Direction == job.FromPeer && w.Awaited[0].Call.Peer == 0
				}
			})
			return found
		}, time.Minute, time.Millisecond)
		return ended
	}
	ended := waitOnRank0("a")
	_, err := envs[0].Segment([]int{0, 1}, "a", 1)
	require.NoError(t, errors.Join(err, <-ended))

	ended = waitOnRank0("b")
	group.Fail(0, errors.New("rank 0 fell over"))
	require.ErrorIs(t, <-ended, job.ErrPeerLost)
}

func FuzzPretendNodes(f *testing.F) {
	f.Add("a:3,b", uint16(7))
	f.Add("a:0,:2,c:99999999999", uint16(0))
	f.Fuzz(func(t *testing.T, text string, rank uint16) {
		list := strings.Split(text, ",")
		if _, err := parsePretendNodes(list); err == nil {
			name := pretendNode(list, int(rank))
			require.NotEmpty(t, name)
			require.Contains(t, text, name)
		}
	})
}
