//go:build cgo && linux

package ucx_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// ports prints a line for each TCP socket on which the rank listens, after it has used UCX.
func ports(world *mpi.Comm) error {
	err := ring(world)
	for fd := range 1024 {
		protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
		if listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens == 1 && protocol == unix.IPPROTO_TCP {
			fmt.Println("listening")
		}
	}
	return err
}

func onEachVersion(t *testing.T, body func(t *testing.T, prefix string)) {
	testenv.UseUCX(t, "")
	require.NoError(t, os.Unsetenv("UCX_TLS"))
	t.Run("system", func(t *testing.T) { body(t, "OMPI_MCA_pml_ucx_prefix=") })
	t.Run("other", func(t *testing.T) { body(t, "OMPI_MCA_pml_ucx_prefix="+testenv.OtherUCX(t)) })
}

func TestNoTCPPortUnlessNamed(t *testing.T) {
	configured := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(configured, "ucx.conf"), []byte("UCX_TLS=tcp,sm\n"), 0o600))
	onEachVersion(t, func(t *testing.T, prefix string) {
		for setting, listens := range map[string]bool{
			"UNSET=1": false, "UCX_TLS=all": false, "UCX_TLS=^sysv": false, "UCX_TLS=^tcp": false,
			"UCX_TLS=sm,tcp": true, "UCX_CONFIG_DIR=" + configured: true,
		} {
			o := runJob(t, "ports", 2, forced, prefix, setting).OK()
			assert.Equal(t, listens, strings.Contains(o.Stdout, "listening"), setting)
		}
		runJob(t, "ports", 2, forced, prefix, "UCX_TLS=^sm").Exits(1, "is off unless UCX_TLS names it")
	})
}

// withAdapters returns a wrapper whose command sees the RDMA adapters mlx5_0 and mlx5_1, which UCX cannot open.
func withAdapters(t *testing.T) []string {
	wrapper := []string{"unshare", "--mount", "sh", "-ec", `mount -t tmpfs tmpfs /sys/class; cd /sys/class
		mkdir -p net/lo infiniband/mlx5_0/ports/1 infiniband/mlx5_1/ports/1; cd /; exec "$0"`}
	if output, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot make a mount namespace: %v: %s", err, output))
	}
	return wrapper
}

func TestOneNoticeSaysWhyAnAdapterIsNotUsed(t *testing.T) {
	testenv.UseUCX(t, "sm,self")
	wrapper := withAdapters(t)
	for setting, why := range map[string]string{
		"UNSET=1":                        "none of UCX's transports",
		"OMPI_MCA_pml_ucx_prefix=/proc":  "there is no libucp.so.0",
		"OMPI_MCA_pml_ucx_devices=bnxt*": "matches pml_ucx_devices = bnxt*",
	} {
		o := runJob(t, "ring", 3, append([]string{setting}, wrapper...)...)
		o.Exits(0, "there is an RDMA adapter, but UCX is not used", why)
		require.Equal(t, 1, strings.Count(o.Stderr, "\n"), o.Stderr)
	}
	quiet(t, runJob(t, "ring", 2, append([]string{"OMPI_MCA_pml=ob1"}, wrapper...)...))
}

func TestAdaptersMayBeNamedWithoutAPortOrByARange(t *testing.T) {
	wrapper := withAdapters(t)
	onEachVersion(t, func(t *testing.T, prefix string) {
		for list, port := range map[string]string{"mlx5_0": "'mlx5_0:1'", "mlx5_[0-1]:1": "'mlx5_1:1'"} {
			o := runJob(t, "ring", 1, append([]string{forced, prefix, "UCX_NET_DEVICES=" + list}, wrapper...)...).OK()
			require.Contains(t, o.Stderr, port, "UCX names the ports that it was given and cannot open")
		}
	})
}
