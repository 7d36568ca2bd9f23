package pmi1

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/starling-mpi/starling/internal/bootstrap"
)

// scripted returns a client whose launcher expects each request in one write, and gives the reply
// that follows it in the dialogue.
func scripted(t *testing.T, dialogue ...string) *Client {
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer theirs.Close()
		request := make([]byte, 2*maxRequest)
		for i := 0; i < len(dialogue); i += 2 {
			n, _ := theirs.Read(request)
			if got := string(request[:n]); got != dialogue[i]+"\n" {
				t.Errorf("got the request %q, want %q", got, dialogue[i])
			}
			if dialogue[i+1] != "" {
				_, _ = io.WriteString(theirs, dialogue[i+1]+"\n")
			}
		}
	}()
	t.Cleanup(func() { ours.Close(); <-done })
	return NewClient(ours)
}

func TestClientUnderstandsEachLaunchersDialect(t *testing.T) {
	c := scripted(t,
		"cmd=initack pmiid=4", "cmd=initack x=y\ncmd=set size=8\ncmd=set rank=5\ncmd=set debug=0",
		"cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init pmi_version=1 pmi_subversion=2 rc=0",
		"cmd=get_my_kvsname", "cmd=my_kvsname kvsname=12.0",
		"cmd=get_appnum", "cmd=appnum rc=0 appnum=-1",
		"cmd=put kvsname=12.0 key=k value=a=b", "cmd=put_result rc=0 msg=success",
		"cmd=barrier_in", "cmd=barrier_out tag=0",
		"cmd=get kvsname=12.0 key=k", "value=a=b  cmd=get_result",
		"cmd=get kvsname=12.0 key=no", "cmd=get_result rc=-1 msg=key no not found value=unknown",
		"cmd=finalize", "cmd=barrier_out")
	rank, size, err := c.Introduce(t.Context(), 4)
	require.NoError(t, err)
	require.Equal(t, []int{5, 8}, []int{rank, size})
	require.NoError(t, c.Init(t.Context()))
	require.Zero(t, bootstrap.Locate(bootstrap.Placement{Program: c.Program()}).Program())
	for _, lost := range []string{"", "a b", "a\n", strings.Repeat("x", MaxValue+1)} {
		require.Error(t, c.Put("k", lost))
	}
	require.NoError(t, c.Put("k", "a=b"))
	require.NoError(t, c.Barrier(t.Context()))
	value, err := c.Get("k")
	require.NoError(t, err)
	require.Equal(t, "a=b", value)
	_, err = c.Get("no")
	require.ErrorIs(t, err, bootstrap.ErrNoKey)
	require.ErrorContains(t, c.Finalize(), `answered PMI finalize with "barrier_out"`)
}

func TestAbortFollowsACancelledBarrier(t *testing.T) {
	c := scripted(t, "cmd=barrier_in", "", "cmd=abort exitcode=7", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, c.Barrier(ctx), context.Canceled)
	_, err := c.Get("k")
	require.ErrorIs(t, err, context.Canceled, "the barrier's reply must not be taken for a value")
	require.NoError(t, c.Abort(7))
}

type memory struct {
	values map[string]string
	status int
}

func (m *memory) Init()                                     {}
func (m *memory) Finalize()                                 {}
func (m *memory) Abort(status int)                          { m.status = status }
func (m *memory) Put(key, value string)                     { m.values[key] = value }
func (m *memory) Barrier(answer func(bool))                 { answer(true) }
func (m *memory) Get(key string, answer func(string, bool)) { v, ok := m.values[key]; answer(v, ok) }

func serve(requests string) (string, *memory, error) {
	var replies strings.Builder
	backend := &memory{values: map[string]string{}}
	err := Server{"job", 1, 9, backend}.Serve(strings.NewReader(requests), &replies)
	return replies.String(), backend, err
}

const conversation = `cmd=init pmi_version=1 pmi_subversion=1
cmd=get_maxes
cmd=get_appnum
cmd=get_universe_size
cmd=get_my_kvsname
cmd=put kvsname=job key=k value=v=1
cmd=barrier_in
cmd=get kvsname=job key=k
cmd=get kvsname=job key=no
cmd=finalize
`

func TestServer(t *testing.T) {
	replies, _, err := serve(conversation + "cmd=get_maxes\n")
	require.NoError(t, err)
	require.Equal(t, `cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1
cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024
cmd=appnum rc=0 appnum=1
cmd=universe_size rc=0 size=9
cmd=my_kvsname rc=0 kvsname=job
cmd=put_result rc=0
cmd=barrier_out rc=0
cmd=get_result rc=0 value=v=1
cmd=get_result rc=1 msg=key_not_found
cmd=finalize_ack rc=0
`, replies)

	_, backend, _ := serve("cmd=put key=k value=cut sho")
	require.Empty(t, backend.values)
	_, backend, _ = serve("cmd=abort exitcode=7\n")
	require.Equal(t, 7, backend.status)
	for request, want := range map[string]string{
		"cmd=spawn\n": "not supported", "hello\n": "not a PMI-1 message", strings.Repeat("x", maxLine+1): "longer than",
	} {
		_, _, err = serve(request)
		require.ErrorContains(t, err, want)
	}
}

func FuzzServer(f *testing.F) {
	f.Add(conversation)
	f.Add("cmd=put key= value=\r\ncmd=abort exitcode=x\n")
	f.Fuzz(func(t *testing.T, requests string) {
		replies, _, _ := serve(requests)
		require.LessOrEqual(t, strings.Count(replies, "\n"), strings.Count(requests, "\n"))
		for lines := bufio.NewScanner(strings.NewReader(replies)); lines.Scan(); {
			_, err := parse(lines.Text())
			require.NoError(t, err)
		}
	})
}

func TestMappingsOfRealLaunchers(t *testing.T) {
	for mapping, nodes := range map[string][]int{
		"(vector,(0,1,1))":           {0, 0, 0, 0},
		"(vector,(0,2,4))":           {0, 0, 0, 0, 1, 1},
		"(vector,0)":                 {0},
		"(vector,[(0,1,2),1]x2,0)":   {0, 0, 1, 0, 0, 1, 0},
		"(vector,(0,3,1))":           {0, 1, 2, 0},
		"(vector,(0,1,3),(1,1,1))":   {0, 0, 0, 1},
		"(vector,[(0,2,1)]x9999999)": {0, 1, 0},
	} {
		require.NotZero(t, ParseMapping(mapping), mapping)
		for rank, want := range nodes {
			require.Equal(t, want, ParseMapping(mapping).Node(rank), "rank %d in %s", rank, mapping)
		}
	}
	for _, bad := range []string{"", "(vector)", "(vector,(0,0,0))", "(vector,(0,1))", "(vector,-1)", "(vector,0)x",
		"(vector,[0]x)", "(vector,(0,999999999,999999999))", "(vector,99999999999999999999)"} {
		require.Zero(t, ParseMapping(bad), bad)
	}
}

func TestMappingRoundTrip(t *testing.T) {
	require.Equal(t, "(vector,(0,3,1))", FormatMapping([]int{0, 1, 2, 0, 1, 2, 0}))
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(rapid.IntRange(0, 2), 1, 12).Draw(t, "nodes")
		m := ParseMapping(FormatMapping(nodes))
		require.NotZero(t, m)
		for rank, want := range nodes {
			require.Equal(t, want, m.Node(rank))
		}
	})
}

func FuzzMapping(f *testing.F) {
	f.Add("(vector,[(0,1,2),1]x2,0)", uint32(6))
	f.Add("(vector,[(0,0,2)]x0,(3,1073741824,1))", uint32(1<<30))
	f.Fuzz(func(t *testing.T, mapping string, rank uint32) {
		m, placed := ParseMapping(mapping), 0
		for _, c := range m.cycles {
			placed += c.ranks * c.turns
		}
		require.Equal(t, m.ranks, placed, "a mapping places every rank or none")
		require.GreaterOrEqual(t, m.Node(int(rank)), 0)
	})
}
