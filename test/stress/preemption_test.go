package stress

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/op"
)

// The collector stops a goroutine as the scheduler does. With one P, this one runs only when the worker has
// been stopped, and then sees whether that was in the middle of the work.
func TestLongLoopsCanBePreempted(t *testing.T) {
	if race.Enabled {
		t.Skip("it looks at memory that is being written")
	}
	const size = 8 << 20
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s, err := mpi.Init()
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Finalize()) }()
	w, err := mpi.AllocWindow[byte](s.World(), size)
	require.NoError(t, err)
	dst, sources := w.Local(), [][]byte{bytes.Repeat([]byte{1}, size), bytes.Repeat([]byte{2}, size)}
	octet := datatype.Of[byte]()
	combine := func(o op.Op) func([]byte) {
		kernel, err := o.For(octet)
		require.NoError(t, err)
		return func(src []byte) { kernel.Combine(dst, src, src) }
	}
	rows := datatype.Vector(size>>17, 1<<17-1, 1<<17, octet)
	for name, fill := range map[string]func(src []byte){
		"Copy":    func(src []byte) { datatype.Copy(mpi.Slice(dst), mpi.Slice(src)) },
		"rows":    func(src []byte) { datatype.View(src, 0, 1, rows).PackAt(dst, 0) },
		"Sum":     combine(op.Sum),
		"Replace": combine(op.Replace),
		"Put":     func(src []byte) { _ = w.Put(src, 0, 0) },
	} {
		var stop atomic.Bool
		var worker sync.WaitGroup
		worker.Go(func() {
			for i := 0; !stop.Load(); i++ {
				fill(sources[i%2])
			}
		})
		const wanted, most = 4, 24
		midway := 0
		for looks := 0; looks < most && midway < wanted; looks++ {
			runtime.Gosched()
			if dst[0] != dst[size-1024] {
				midway++
			}
		}
		stop.Store(true)
		worker.Wait()
		require.Equal(t, wanted, midway, name)
	}
}
