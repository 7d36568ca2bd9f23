package mem_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/inuse"
	"github.com/starling-mpi/starling/mem"
)

var page = os.Getpagesize()

func mustMap(t *testing.T, p mem.Params) *mem.Region {
	t.Helper()
	r, err := mem.Map(p)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Unmap()) })
	return r
}

// freeAddress returns an address with nothing mapped near it. It lies in the middle of a large
// hole, since the system fills a hole from one end.
func freeAddress(t *testing.T) uintptr {
	const hole = 1 << 30
	r := mustMap(t, mem.Params{Length: hole, Flags: mem.Allocate | mem.NonBlock})
	address := r.Address() + hole/2
	require.NoError(t, r.Unmap())
	return address
}

// requireUsable checks that r is new memory that takes stores and atomics.
func requireUsable(t *testing.T, r *mem.Region, length int) {
	t.Helper()
	require.Equal(t, make([]byte, length), r.Bytes())
	require.Equal(t, length, cap(r.Bytes()))
	require.Zero(t, r.Address()%uintptr(page))
	words, err := mem.Slice[uint64](r)
	require.NoError(t, err)
	require.Len(t, words, length/8)
	words[len(words)-1] = 40
	require.EqualValues(t, 42, atomic.AddUint64(&words[len(words)-1], 2))
}

func TestMatrix(t *testing.T) {
	type outcome int
	const (
		invalid outcome = iota
		inUse
		anywhere
		there
		elsewhere
	)
	length := 3*page + 8
	for _, row := range []struct {
		flags   mem.Flags
		address string
		want    outcome
	}{
		{0, "none", invalid},
		{0, "free", invalid}, // Only a slice can be registered.
		{mem.Fixed, "none", invalid},
		{mem.Fixed, "free", invalid},
		{mem.Fixed, "used", invalid},
		{mem.Allocate, "none", anywhere},
		{mem.Allocate, "free", there},
		{mem.Allocate, "used", elsewhere},
		{mem.Allocate, "used at the end", elsewhere},
		{mem.Allocate, "heap", elsewhere},
		{mem.Allocate, "unaligned", anywhere},
		{mem.Allocate, "tiny", anywhere},
		{mem.Allocate, "impossible", elsewhere},
		{mem.Allocate | mem.Fixed, "none", invalid},
		{mem.Allocate | mem.Fixed, "unaligned", invalid},
		{mem.Allocate | mem.Fixed, "free", there},
		{mem.Allocate | mem.Fixed, "used", inUse},
		{mem.Allocate | mem.Fixed, "used at the end", inUse},
		{mem.Allocate | mem.Fixed, "heap", inUse},
	} {
		for _, flags := range []mem.Flags{row.flags, row.flags | mem.NonBlock} {
			t.Run(fmt.Sprintf("flags %03b, address %s", flags, row.address), func(t *testing.T) {
				pattern := bytes.Repeat([]byte{0xa5}, 8*page)
				heap := bytes.Clone(pattern)
				old := mustMap(t, mem.Params{Length: len(pattern), Address: freeAddress(t), Flags: mem.Allocate | mem.Fixed})
				copy(old.Bytes(), pattern)
				address := map[string]uintptr{
					"free":            old.Address() + 64*uintptr(page),
					"unaligned":       old.Address() + 64*uintptr(page) + 1,
					"used":            old.Address(),
					"used at the end": old.Address() - 3*uintptr(page),
					"heap":            uintptr(unsafe.Pointer(&heap[page])) &^ uintptr(page-1),
					"tiny":            1,
					"impossible":      math.MaxUint64,
				}[row.address]

				p := mem.Params{Length: length, Address: address, Flags: flags}
				switch row.want {
				case invalid, inUse:
					r, err := mem.Map(p)
					require.ErrorIs(t, err, map[outcome]error{invalid: mem.ErrInvalid, inUse: mem.ErrInUse}[row.want])
					require.Nil(t, r)
				default:
					r := mustMap(t, p)
					requireUsable(t, r, length)
					require.True(t, row.want == anywhere || (r.Address() == address) == (row.want == there),
						"asked for %#x, got %#x", address, r.Address())
				}
				require.Equal(t, pattern, old.Bytes())
				require.Equal(t, pattern, heap)
			})
		}
	}
}

func TestRegister(t *testing.T) {
	memory := []byte("0123456789")[1:8]
	address := uintptr(unsafe.Pointer(&memory[0]))
	for _, p := range []mem.Params{
		{Memory: memory},
		{Memory: memory, Flags: mem.NonBlock},
		{Memory: memory, Length: 7, Address: address},
	} {
		r := mustMap(t, p)
		require.Equal(t, address, r.Address())
		require.Equal(t, "1234567", string(r.Bytes()))
		require.Equal(t, 7, cap(r.Bytes()))
		require.NoError(t, r.Unmap())
		require.Equal(t, "1234567", string(memory))
	}
}

func TestEmptyRegions(t *testing.T) {
	for flags := range mem.NonBlock << 1 {
		r := mustMap(t, mem.Params{Memory: []byte{}, Flags: flags})
		require.Zero(t, r.Address())
		words, err := mem.Slice[int64](r)
		require.NoError(t, err)
		require.Empty(t, words)
	}
}

func TestBadParams(t *testing.T) {
	memory := make([]byte, 16)
	for want, p := range map[string]mem.Params{
		"unknown flags 0x8":               {Length: 1, Flags: mem.Allocate | 8},
		"Length -1 is not between":        {Length: -1, Flags: mem.Allocate},
		"Length 9223372036854775807":      {Length: math.MaxInt, Flags: mem.Allocate},
		"leave out Memory":                {Memory: memory, Length: 16, Flags: mem.Allocate},
		"Fixed needs Allocate":            {Memory: memory, Flags: mem.Fixed},
		"Length is 17, but Memory has 16": {Memory: memory, Length: 17},
		"Address is 0x1000, but":          {Memory: memory, Address: 0x1000},
		"an Address and a Length":         {Address: 1 << 40, Flags: mem.Allocate | mem.Fixed},
	} {
		_, err := mem.Map(p)
		require.ErrorIs(t, err, mem.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestFixedOutsideTheAddressSpace(t *testing.T) {
	_, err := mem.Map(mem.Params{Length: 2 * page, Address: -uintptr(page), Flags: mem.Allocate | mem.Fixed})
	require.ErrorContains(t, err, fmt.Sprintf("%d bytes at %#x", 2*page, -uintptr(page)))
}

func TestUnmapFreesTheAddressOnce(t *testing.T) {
	p := mem.Params{Length: page + 8, Address: freeAddress(t), Flags: mem.Allocate | mem.Fixed}
	first := mustMap(t, p)
	requireUsable(t, first, p.Length)
	require.NoError(t, first.Unmap())
	require.Nil(t, first.Bytes())
	require.Zero(t, first.Address())

	second := mustMap(t, p)
	require.NoError(t, first.Unmap())
	requireUsable(t, second, p.Length)

	require.NoError(t, (*mem.Region)(nil).Unmap())
}

func TestUnmapWaitsForWindows(t *testing.T) {
	for _, p := range []mem.Params{{Length: page, Flags: mem.Allocate}, {Memory: make([]byte, page)}} {
		r := mustMap(t, p)
		release := inuse.Hold(r.Bytes()[page-1:])
		require.ErrorIs(t, r.Unmap(), mem.ErrInUse)
		r.Bytes()[page-1]++
		release()
		require.NoError(t, r.Unmap())
	}
}

func TestTheAllocatorIsUnmappedLast(t *testing.T) {
	owner := mustMap(t, mem.Params{Length: page, Flags: mem.Allocate})
	first := mustMap(t, mem.Params{Memory: owner.Bytes()})
	second := mustMap(t, mem.Params{Memory: first.Bytes()[8:16]})
	for _, user := range []*mem.Region{first, second} {
		require.ErrorIs(t, owner.Unmap(), mem.ErrInUse)
		require.NoError(t, user.Unmap())
	}
	requireUsable(t, owner, page)
	require.NoError(t, owner.Unmap())
}

func TestOneOfManyGetsAFixedAddress(t *testing.T) {
	p := mem.Params{Length: page, Address: freeAddress(t), Flags: mem.Allocate | mem.Fixed}
	winners := make(chan *mem.Region, 8)
	var wg sync.WaitGroup
	for range cap(winners) {
		wg.Go(func() {
			if r, err := mem.Map(p); err == nil {
				winners <- r
			} else {
				assert.ErrorIs(t, err, mem.ErrInUse)
			}
		})
	}
	wg.Wait()
	require.Len(t, winners, 1)
	r := <-winners
	for range cap(winners) {
		wg.Go(func() { assert.NoError(t, r.Unmap()) })
	}
	wg.Wait()
}

func sliceErr[T any](r *mem.Region) error {
	_, err := mem.Slice[T](r)
	return err
}

func TestSlice(t *testing.T) {
	r := mustMap(t, mem.Params{Length: 30, Flags: mem.Allocate})
	triples, err := mem.Slice[[3]int32](r)
	require.NoError(t, err)
	require.Len(t, triples, 2)
	triples[1][0] = -1
	require.Equal(t, []byte{0, 255, 255, 255, 255, 0}, r.Bytes()[11:17])

	unmapped := mustMap(t, mem.Params{Length: 8, Flags: mem.Allocate})
	require.NoError(t, unmapped.Unmap())
	for _, tc := range []struct {
		err  error
		want string
	}{
		{sliceErr[struct{ Name string }](r), ".Name has type string"},
		{sliceErr[struct{}](r), "size 0"},
		{sliceErr[int32](mustMap(t, mem.Params{Memory: r.Bytes()[1:]})), "multiple of 4"},
		{sliceErr[byte](unmapped), "not mapped"},
		{sliceErr[byte](nil), "not mapped"},
	} {
		require.ErrorIs(t, tc.err, mem.ErrInvalid, tc.want)
		require.ErrorContains(t, tc.err, tc.want)
	}
}
