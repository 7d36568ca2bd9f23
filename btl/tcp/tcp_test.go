package tcp

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	_ "github.com/starling-mpi/starling/btl/self"
	_ "github.com/starling-mpi/starling/btl/vader"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

func init() { btl.Register(btl.Component{Name: "outside", Priority: 60}) }

// openRankZero opens the transports in a job of some size. It returns what they log and notice, and this one's error.
func openRankZero(t *testing.T, size int, settings string) (output string, err error) {
	var text strings.Builder
	params, err := mca.Load(mca.Sources{Log: &text, Program: fixture.Settings(settings + " btl_base_verbose=20")})
	require.NoError(t, err)
	envs, members := make([]job.Env, size), jobenv.InProcess(inprocess.NewGroup(size, &text).Conns())
	require.NoError(t, errors.Join(fixture.Together(size, func(rank int) (err error) {
		envs[rank], err = jobenv.Join(members[rank], params)
		return err
	})...))
	opened, _ := mca.OpenAll(btl.Framework, params, func(c btl.Component) (btl.Module, error) {
		if c.Open == nil {
			return nil, mca.ErrUnavailable
		}
		module, failure := c.Open(envs[0], params)
		if c.Name == "tcp" {
			err = failure
		}
		return module, failure
	})
	for _, o := range opened {
		t.Cleanup(func() { require.NoError(t, o.Module.Close()) })
	}
	return text.String(), err
}

func TestListensOnlyWhenNeeded(t *testing.T) {
	for _, tc := range []struct {
		size     int
		settings string
		listens  bool
	}{
		{2, "", false},
		{2, "btl=tcp,sm,self", false},
		{2, "btl=outside,vader,tcp", false},
		{1, "btl=self,tcp", false},
		{2, "btl=self,tcp", true},
		{2, "btl=^sm", false}, // Within one process, self reaches all.
		{2, "btl=self,outside,tcp", true},
		{2, "btl=self,sm,tcp btl_tcp_priority=70", true},
		{3, "mpi_pretend_nodes=a:2,b", true},
	} {
		output, err := openRankZero(t, tc.size, tc.settings)
		if tc.listens {
			require.NoError(t, err, tc)
			require.Regexp(t, `listening on port \d+ of \[127.0.0.1\]`, output, tc)
		} else {
			require.ErrorIs(t, err, mca.ErrUnavailable, tc)
			require.NotContains(t, output, "listening", tc)
		}
	}
}

func TestPortRange(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	first := taken.Addr().(*net.TCPAddr).Port
	settings := fmt.Sprintf("btl=tcp btl_tcp_port_min_v4=%d btl_tcp_port_range_v4=", first)

	_, err = openRankZero(t, 2, settings+"1")
	require.ErrorContains(t, err, fmt.Sprintf("no TCP port from %d to %[1]d is free", first))
	require.ErrorContains(t, err, "raise btl_tcp_port_range_v4")

	output, err := openRankZero(t, 2, settings+"200")
	require.NoError(t, err)
	_, after, _ := strings.Cut(output, "listening on port ")
	port, err := strconv.Atoi(strings.Fields(after)[0])
	require.NoError(t, err)
	require.Greater(t, port, first)
	require.Less(t, port, first+200)
}

func TestInterfaceLists(t *testing.T) {
	_, err := openRankZero(t, 2, "btl_tcp_if_include=eth0 btl_tcp_if_exclude=lo")
	require.ErrorContains(t, err, "btl_tcp_if_include (mpi.WithParam) and btl_tcp_if_exclude (mpi.WithParam) are both set")

	output, err := openRankZero(t, 2, "btl=tcp btl_tcp_if_include=127.0.0.0/8,nosuch0")
	require.NoError(t, err)
	require.Contains(t, output, "btl_tcp_if_include: nosuch0 matches nothing")

	output, err = openRankZero(t, 2, "btl=tcp btl_tcp_if_exclude=lo,nosuch0")
	require.NoError(t, err)
	require.NotContains(t, output, "matches nothing")
	require.Contains(t, output, "of [127.0.0.1]", "ranks of one host use loopback whatever the lists say")
}

func TestBadValues(t *testing.T) {
	for _, setting := range []string{
		"btl_tcp_if_include=10.0.0.0/33", "btl_tcp_if_exclude=10.0.0", "btl_tcp_port_min_v4=65536", "btl_tcp_port_range_v4=0",
		"btl_tcp_max_send_size=127", "btl_tcp_max_send_size=17m", "btl_tcp_sndbuf=2g", "btl_tcp_timeout=1", "btl_tcp_encrypt=maybe",
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, err := mca.Load(mca.Sources{Program: fixture.Settings(setting)})
		require.ErrorContains(t, err, name)
	}
}
