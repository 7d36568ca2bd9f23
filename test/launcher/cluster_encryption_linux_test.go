package launcher

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// capture returns the IP packets that pass between the two hosts while run runs.
func (c *cluster) capture(t *testing.T, run func()) (packets []byte) {
	namespace := value(os.Open(fmt.Sprintf("/proc/%d/ns/net", c.hosts[0].pid)))
	defer namespace.Close()
	var socket int
	opened := make(chan error)
	go func() {
		runtime.LockOSThread() // It stays locked, so that the thread ends with this goroutine.
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
			socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(all))
		}
		opened <- err
	}()
	require.NoError(t, <-opened)
	defer unix.Close(socket)
	require.NoError(t, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 128*mebibyte))
	run()

	other, packet := netip.MustParseAddr(c.hosts[1].address).AsSlice(), make([]byte, mebibyte)
	for n, err := unix.Read(socket, packet); err == nil; n, err = unix.Read(socket, packet) {
		if source, destination := packet[12:16], packet[16:20]; bytes.Equal(source, other) || bytes.Equal(destination, other) {
			packets = append(packets, packet[:n]...)
		}
	}
	return packets
}

func TestClusterCaptureHoldsNoPayload(t *testing.T) {
	c := newCluster(t, "mpiexec.hydra", "sshd", "ssh", "ssh-keygen")
	ssh := c.startSSH(t)
	c.env = []string{"OMPI_MCA_plm_rsh_agent=" + ssh, "OMPI_MCA_btl_tcp_if_incude=eth0"}
	mpirun := launcher{c, []string{testjob.Build(t, "cmd/mpirun"), "-H", "h1:2,h2:2"}}
	hydra := c.hydra(ssh)
	payload := bytes.Repeat([]byte{0, 2, 0, 0xff}, 4) // Rank 0 sends this to rank 2.
	for _, tc := range []struct {
		name string
		launcher
		inClear bool
	}{
		{"by default", mpirun, false},
		{"psm2sim", mpirun.with("--mca", "pml", "cm", "--mca", "mtl", "psm2sim"), false},
		{"Hydra", hydra, false},
		{"when turned off", mpirun.with("--mca", "btl_tcp_encrypt", "never"), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var r testjob.Result
			packets := c.capture(t, func() { r = tc.command(t, "checked").Run(t).OK() })
			require.Greater(t, len(packets), 8*mebibyte)
			require.Equal(t, tc.inClear, bytes.Contains(packets, payload))

			// Under Hydra the lifelines carry this notice to rank 0.
			require.Contains(t, r.Stderr, "unknown parameter")
			require.False(t, bytes.Contains(packets, []byte("unknown parameter")))
		})
	}
	t.Run("ranks differ", func(t *testing.T) {
		script := `[ "$PMI_RANK" = 2 ] && export OMPI_MCA_btl_tcp_encrypt=never; exec "$0"`
		for _, l := range []launcher{mpirun, hydra} {
			r := c.onHead(slices.Concat(l.args, []string{"sh", "-c", script, testjob.Program(t, "checked")})...).Run(t)
			require.NotZero(t, r.Status)
			require.Contains(t, r.Stderr, `btl_tcp_encrypt is "auto" on rank 0 but "never" on rank 2`)
		}
	})
}
