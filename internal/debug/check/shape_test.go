package check

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

func TestShapeSize(t *testing.T) { require.EqualValues(t, shapeSize, unsafe.Sizeof(shape{})) }

func messageOf(src datatype.Buffer) []byte {
	message := make([]byte, shapeSize+src.Size())
	datatype.Ptr(new(shapeOf(src))).PackAt(message[:shapeSize], 0)
	src.PackAt(message[shapeSize:], 0)
	return message
}

// Whatever a layer delivers, the receive ends with the data or with ErrMismatch.
func FuzzMessage(f *testing.F) {
	f.Add(messageOf(datatype.Slice([]int32{1, 2})), uint8(2))
	f.Add(messageOf(datatype.Slice([]float64{1})), uint8(4))
	f.Add(messageOf(datatype.Slice([]int32{1, 2}))[:shapeSize], uint8(0))
	f.Add([]byte("short"), uint8(1))
	f.Fuzz(func(t *testing.T, message []byte, room uint8) {
		engine := job.NewDriver(job.Alone)
		r, dst := engine.NewRequest(), datatype.Slice(make([]int32, room))
		staged, _ := (&context{all: NewMessages(1)}).stage(r, dst, dst.Size()).Bytes()
		arrived := copy(staged, message)
		r.Bytes = arrived
		r.Complete(nil)
		status, err := engine.Release(r)
		if err != nil {
			require.ErrorIs(t, err, job.ErrMismatch)
			return
		}
		data, _ := dst.Bytes()
		require.GreaterOrEqual(t, arrived, shapeSize)
		require.Equal(t, string(message[shapeSize:arrived]), string(data[:status.Bytes]))
	})
}

func FuzzClaims(f *testing.F) {
	f.Add([]byte("Bcast with root 0"), []byte("Barrier"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var a, b callRecord
		datatype.Ptr(&a).UnpackAt(first[:min(len(first), int(unsafe.Sizeof(a)))], 0)
		datatype.Ptr(&b).UnpackAt(second[:min(len(second), int(unsafe.Sizeof(b)))], 0)
		require.Empty(t, difference(&a, &a, true))
		require.Equal(t, difference(&a, &b, false), difference(&b, &a, false))
		require.Less(t, len(a.String()), 200)
	})
}
