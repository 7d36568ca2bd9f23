package jobenv

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestOneEmptyReadIsNotTheEnd(t *testing.T) {
	reads := []int{0, 4, 0, 0}
	for _, want := range []int{4, 0} {
		size, err := readPacket(func() (size int, _ error) {
			size, reads = reads[0], reads[1:]
			return size, nil
		})
		require.NoError(t, err)
		require.Equal(t, want, size)
	}
}

// The reader spins, so that it is inside the kernel when the packet and the hang-up come.
func TestAPacketBeforeAHangUpIsNotLost(t *testing.T) {
	testenv.NeedLong(t, "spins")
	const rounds = 20_000
	var sending atomic.Int32
	go func() {
		for range rounds {
			for sending.Load() == 0 {
				runtime.Gosched()
			}
			fd := int(sending.Swap(0))
			_, err := unix.Write(fd, []byte("post"))
			assert.NoError(t, errors.Join(err, unix.Close(fd)))
		}
	}()
	packet, lost := make([]byte, 8), 0
	for range rounds {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		require.NoError(t, err)
		sending.Store(int32(pair[1]))
		size := 0
		for tries := 1; ; tries++ {
			if size, err = readPacket(func() (int, error) { return unix.Read(pair[0], packet) }); !errors.Is(err, unix.EAGAIN) {
				break
			}
			if tries%16 == 0 {
				runtime.Gosched()
				unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
			}
		}
		require.NoError(t, errors.Join(err, unix.Close(pair[0])))
		if size == 0 {
			lost++
		}
	}
	require.Zero(t, lost)
}
