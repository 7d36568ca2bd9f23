package shm

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestOnlyOrphansAreRemoved(t *testing.T) {
	if _, err := os.Stat("/proc/sysvipc/shm"); err != nil {
		testenv.Missing(t, "the kernel has no System V shared memory")
	}
	create := func(mode int) int {
		id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, mode)
		require.NoError(t, err)
		return id
	}
	const childVariable = "STARLING_TEST_ORPHANS"
	if os.Getenv(childVariable) != "" {
		fmt.Println(create(systemVMode), create(0o600))
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.Output()
	require.NoError(t, err)
	var orphan, foreign int
	_, err = fmt.Sscan(string(output), &orphan, &foreign)
	require.NoError(t, err)
	beingMade := create(systemVMode)

	removeOrphans()
	var existed []bool
	for _, id := range []int{orphan, foreign, beingMade} {
		_, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
		existed = append(existed, err == nil)
	}
	require.Equal(t, []bool{false, true, true}, existed)
}
