//go:build cgo && linux

package ucx

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

func attach(origin, target *testRank, memory []byte) (region *Region, remote *Remote) {
	var err error
	target.locked(func() { region, err = target.Register(memory) })
	require.NoError(target.t, err)
	origin.await(func(r *job.Request) { origin.Connect(r, target.env.Rank()) })
	origin.locked(func() { remote, err = origin.Attach(target.env.Rank(), region.Key()) })
	require.NoError(origin.t, err)
	return region, remote
}

func TestPutAndGet(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *testRank) {
		random := rand.NewChaCha8([32]byte{1})
		for _, target := range []*testRank{b, a} {
			memory, model := make([]byte, 1<<20), make([]byte, 1<<20)
			region, remote := attach(a, target, memory)
			require.Equal(t, len(memory), remote.length)
			for _, size := range []int{0, 1, 256, 257, 20_000, 700_001} {
				offset, data := size/3+1, make([]byte, size)
				_, _ = random.Read(data)
				copy(model[offset:], data)
				require.NoError(t, a.try(func(r *job.Request) error { return remote.Put(r, data, offset) }))
				clear(data)
				require.NoError(t, a.try(remote.Flush))
				require.True(t, bytes.Equal(model, memory), "after a put of %d bytes", size)

				require.NoError(t, a.try(func(r *job.Request) error { return remote.Get(r, data, offset-1) }))
				require.True(t, bytes.Equal(model[offset-1:][:size], data), "a get of %d bytes", size)
				a.locked(func() { require.NoError(t, remote.Get(nil, data, offset)) })
				require.NoError(t, a.try(remote.Flush))
				require.True(t, bytes.Equal(model[offset:][:size], data), "a flushed get of %d bytes", size)
			}
			a.locked(remote.Close)
			target.locked(func() { require.NoError(t, region.Close()) })
		}
	})
}

func TestAtomics(t *testing.T) {
	models := map[Atomic]func(old, v uint64) uint64{
		Add:  func(old, v uint64) uint64 { return old + v },
		And:  func(old, v uint64) uint64 { return old & v },
		Or:   func(old, v uint64) uint64 { return old | v },
		Xor:  func(old, v uint64) uint64 { return old ^ v },
		Swap: func(_, v uint64) uint64 { return v },
	}
	onEachTransport(t, func(t *testing.T, a, b *testRank) {
		const offset = 8
		memory := make([]byte, 24)
		_, remote := attach(a, b, memory)
		random := rand.New(rand.NewPCG(1, 2))
		for _, width := range []int{4, 8} {
			var word uint64
			image := func() []byte {
				image := make([]byte, len(memory))
				putInteger(image[offset:], word, width)
				return image
			}
			step := func(next uint64, fetches bool, start func(r *job.Request, previous []byte) error) {
				previous := make([]byte, width)
				require.NoError(t, a.try(func(r *job.Request) error { return start(r, previous) }))
				if fetches {
					require.Equal(t, image()[offset:][:width], previous)
				}
				require.NoError(t, a.try(remote.Flush))
				word = next
				require.Equal(t, image(), memory)
			}
			step(0, false, func(r *job.Request, _ []byte) error { return remote.Update(r, Swap, 0, offset, 8) })
			for _, op := range []Atomic{Swap, Add, And, Or, Xor} {
				v := random.Uint64()
				step(models[op](word, v), false, func(r *job.Request, _ []byte) error { return remote.Update(r, op, v, offset, width) })
				v = random.Uint64()
				step(models[op](word, v), true, func(r *job.Request, old []byte) error { return remote.Fetch(r, old, op, v, offset) })
			}
			step(word, true, func(r *job.Request, old []byte) error { return remote.CompareSwap(r, old, word+1, 5, offset) })
			step(5, true, func(r *job.Request, old []byte) error { return remote.CompareSwap(r, old, word, 5, offset) })
		}
	})
}

func TestBadAccessIsRefused(t *testing.T) {
	onEachTransport(t, func(t *testing.T, a, b *testRank) {
		_, remote := attach(a, b, make([]byte, 64))
		_, empty := attach(a, b, nil)
		word := make([]byte, 8)
		a.locked(func() {
			for i, err := range []error{
				remote.Put(nil, word, 57), remote.Put(nil, word, -1), remote.Get(nil, word, math.MaxInt), remote.Get(nil, nil, 65),
				remote.Update(nil, Add, 1, 64, 4), remote.Update(nil, Add, 1, 4, 8), remote.Fetch(nil, word[:2], Add, 1, 0),
				remote.CompareSwap(nil, nil, 0, 1, 0), empty.Put(nil, word, 0),
			} {
				require.ErrorIs(t, err, datatype.ErrInvalid, "case %d", i)
			}
			require.NoError(t, empty.Put(nil, nil, 0))
			remote.Close()
			remote.Close()
			require.ErrorIs(t, remote.Put(nil, word, 0), job.ErrClosed)
			_, err := a.Attach(1, word)
			require.ErrorContains(t, err, "malformed memory key of 8 bytes")
		})
	})
}

func FuzzParseKey(f *testing.F) {
	f.Add(make([]byte, keyHeaderSize))
	f.Add(bytes.Repeat([]byte{1}, 40))
	f.Add(bytes.Repeat([]byte{0xff}, 40))
	f.Fuzz(func(t *testing.T, key []byte) {
		if address, length, packed, err := parseKey(key); err == nil {
			require.GreaterOrEqual(t, length, 0)
			require.Equal(t, length > 0, len(packed) > 0)
			header := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, address), uint64(length))
			require.Equal(t, key, append(header, packed...))
		}
	})
}
