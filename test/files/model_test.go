package files

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/typemap"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// An access is one rank's arguments to a read or a write, with the model of each.
type access struct {
	offset int
	layout *datatype.Type
	inFile []int // It has the offset of each byte of the stream.

	memory   []byte
	buffer   mpi.Buffer
	inMemory []int
}

func randomBytes(random *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// randomMemory returns an access without its view. The buffer is empty, contiguous or of any layout.
func randomMemory(random *rand.Rand) (a access) {
	spec, count := typemap.Spec{Kind: "uint8"}, random.IntN(3)*random.IntN(300)
	if random.IntN(2) == 0 {
		count = 1 + random.IntN(3)
		spec = typemap.RandomDisjoint(random, count)
	}
	model := spec.Map()
	size, origin := model.Room(count)
	a.memory = randomBytes(random, size)
	a.buffer = datatype.View(a.memory, origin, count, spec.Type())
	for _, offset := range model.Offsets(count) {
		a.inMemory = append(a.inMemory, origin+offset)
	}
	return a
}

// randomLayout mostly returns one that ascends, as only those go through the aggregators.
func randomLayout(random *rand.Rand) typemap.Spec {
	elem := &typemap.Spec{Kind: "uint8"}
	switch random.IntN(4) {
	case 0:
		return typemap.RandomDisjoint(random, 1)
	case 1:
		block := 1 + random.IntN(70)
		elem = &typemap.Spec{Kind: "vector", Count: 1 + random.IntN(9), Blocklen: block, Stride: block + random.IntN(70), Elem: elem}
	default:
		elem = &typemap.Spec{Kind: "indexed", Elem: elem}
		for at, longest := 0, 1+random.IntN(20); len(elem.Displs) == 0 || random.IntN(30) > 0; at += random.IntN(longest) {
			length := 1 + random.IntN(longest)
			elem.Blocklens, elem.Displs, at = append(elem.Blocklens, length), append(elem.Displs, at), at+length
		}
	}
	_, extent := elem.Map().Extent()
	return typemap.Spec{Kind: "resized", Extent: extent + []int{0, 0, 5, 100, 9000}[random.IntN(5)], Elem: elem}
}

func randomAccess(random *rand.Rand) access {
	a, spec := randomMemory(random), typemap.Spec{Kind: "uint8"}
	if random.IntN(6) > 0 {
		spec = randomLayout(random)
		a.layout = spec.Type()
	}
	model := spec.Map()
	a.inFile = model.Offsets(len(a.inMemory)/model.Size() + 1)[:len(a.inMemory)]
	a.offset = random.IntN(200) - slices.Min(append([]int{0}, a.inFile...))
	for i := range a.inFile {
		a.inFile[i] += a.offset
	}
	return a
}

// checkWrite has all ranks write the bytes of one random file, so that it does not matter who wins where they overlap.
func checkWrite(t *testing.T, world *mpi.Comm, f *mpiio.File, random *rand.Rand, all []access, file []byte) []byte {
	fresh := map[int]byte{}
	for _, a := range all {
		for i, offset := range a.inFile {
			if _, ok := fresh[offset]; !ok {
				fresh[offset] = byte(random.Uint32())
			}
			file = append(file, make([]byte, max(offset+1-len(file), 0))...)
			a.memory[a.inMemory[i]], file[offset] = fresh[offset], fresh[offset]
		}
	}
	a, write := all[world.Rank()], f.WriteViewAll
	alone := random.IntN(4) == 0
	if alone {
		write = f.WriteView
	}
	before := slices.Clone(a.memory)
	require.NoError(t, write(a.buffer, int64(a.offset), a.layout))
	require.Equal(t, before, a.memory)
	if alone {
		require.NoError(t, world.Barrier())
	}
	return file
}

func checkRead(t *testing.T, a access, read func(mpi.Buffer, int64, *datatype.Type) (int, error), file []byte) {
	want, count := slices.Clone(a.memory), 0
	for ; count < len(a.inFile) && a.inFile[count] < len(file); count++ {
		want[a.inMemory[count]] = file[a.inFile[count]]
	}
	n, err := read(a.buffer, int64(a.offset), a.layout)
	if count < len(a.inFile) {
		require.Same(t, io.EOF, err)
	} else {
		require.NoError(t, err)
	}
	require.Equal(t, count, n)
	require.Equal(t, want, a.memory, "%v from %d", a.layout, a.offset)
}

// followModel makes random calls. Every rank draws all ranks' arguments, and keeps the model of the file.
func followModel(t *testing.T, world *mpi.Comm, seed uint64, steps int) {
	name := filepath.Join(sharedFolder(t, world), "data")
	f, random := open(t, world, name, os.O_RDWR|os.O_CREATE), rand.New(rand.NewPCG(seed, 0))
	var file []byte
	for step := range steps {
		all := make([]access, world.Size())
		for rank := range all {
			all[rank] = randomAccess(random)
		}
		switch mine := all[world.Rank()]; random.IntN(10) {
		case 0:
			size := random.IntN(2000)
			file = append(file, make([]byte, size)...)[:size]
			require.NoError(t, f.Truncate(int64(size)))
		case 1:
			for _, a := range all {
				for _, offset := range a.inMemory {
					file = append(file, a.memory[offset])
				}
			}
			require.NoError(t, f.Append(mine.buffer))
		case 2:
			checkRead(t, mine, f.ReadView, file)
		case 3, 4, 5:
			checkRead(t, mine, f.ReadViewAll, file)
		default:
			file = checkWrite(t, world, f, random, all, file)
		}
		require.True(t, bytes.Equal(file, contentOf(t, name)), "the file differs from the model after step %d", step)
		require.NoError(t, world.Barrier())
	}
}

func aggregation(aggregators, bufferSize int) []mpi.Option {
	return []mpi.Option{mpi.WithParam("io_base_aggregators", strconv.Itoa(aggregators)), mpi.WithParam("io_base_buffer_size", strconv.Itoa(bufferSize))}
}

func TestCallsFollowTheModel(t *testing.T) {
	for seed := range uint64(testenv.Pick(7, 70)) {
		random := rand.New(rand.NewPCG(seed, 1))
		ranks, aggregators, size := 1+int(seed+1)%7, random.IntN(5), []int{7, 64, 100, 1000, 1 << 20}[seed%5]
		t.Run(fmt.Sprintf("seed %d, %d ranks, %d aggregators of %d", seed, ranks, aggregators, size), func(t *testing.T) {
			mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) { followModel(t, world, seed, 25) }, aggregation(aggregators, size)...)
		})
	}
}

func TestModelOnEachFabric(t *testing.T) {
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) { followModel(t, world, 1000, 20) }, aggregation(0, 256)...)
}

// dealtBytes returns a rank's records of a file whose byte i is i mod 251, and their layout.
func dealtBytes(rank, ranks, record, records int) ([]byte, *datatype.Type) {
	data := make([]byte, record*records)
	for i := range data {
		data[i] = byte(((i/record*ranks+rank)*record + i%record) % 251)
	}
	return data, datatype.Resized(0, record*ranks, datatype.Contiguous(record, datatype.Of[byte]()))
}

// Pieces of each length take another path: through the aggregators or not, and with their holes or without.
func TestLongStreams(t *testing.T) {
	testfabric.On(t, testfabric.Named(testenv.First(1, "vader", "self", "tcp")...), 3, func(t *testing.T, world *mpi.Comm) {
		name := filepath.Join(sharedFolder(t, world), "data")
		f := open(t, world, name, os.O_RDWR|os.O_CREATE)
		for _, record := range []int{24, 5000, 20_000, 100_000} {
			data, layout := dealtBytes(world.Rank(), 3, record, 1_200_000/record)
			require.NoError(t, f.Truncate(0))
			require.NoError(t, f.WriteViewAll(mpi.Slice(data), int64(world.Rank()*record), layout))
			want, _ := dealtBytes(0, 1, 3*len(data), 1)
			require.True(t, bytes.Equal(want, contentOf(t, name)), record)
			for _, read := range []func(mpi.Buffer, int64, *datatype.Type) (int, error){f.ReadView, f.ReadViewAll} {
				got := make([]byte, len(data))
				require.NoError(t, errorOf(read(mpi.Slice(got), int64(world.Rank()*record), layout)))
				require.True(t, bytes.Equal(data, got), record)
			}
		}
	})
}

// Long pieces of a file that is in the cache may go through a mapping, but for their ends and what is new.
func TestLongPiecesOverwrite(t *testing.T) {
	const block = 11<<20 + 123
	want := bytes.Repeat([]byte{9}, 18<<20)
	name := fileOf(t, want)
	want = slices.Concat(want[:77], bytes.Repeat([]byte{0, 1, 2}, 2*block/3+1)[:2*block])
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		at := 77 + world.Rank()*block
		require.NoError(t, open(t, world, name, os.O_RDWR).WriteViewAll(mpi.Slice(want[at:][:block]), int64(at), nil))
	})
	require.True(t, bytes.Equal(want, contentOf(t, name)))
}

// Short pieces of a file that is in the cache may go through a mapping, which prefetches those of some lengths.
func TestShortPiecesOfACachedFile(t *testing.T) {
	content, _ := dealtBytes(0, 1, 13<<20, 1)
	name := fileOf(t, content)
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for _, record := range []int{255, 256, 700, 1024} {
			want, layout := dealtBytes(1, 2, record, len(content)/record/2)
			got := make([]byte, len(want))
			require.NoError(t, errorOf(open(t, world, name, os.O_RDONLY).ReadView(mpi.Slice(got), int64(record), layout)))
			require.True(t, bytes.Equal(want, got), "records of %d bytes", record)
		}
	})
}

// One goroutine of each rank fills the holes of the views that the other writes collectively.
func TestWritesLeaveHolesAlone(t *testing.T) {
	name := fileOf(t, nil)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		f := open(t, world, name, os.O_WRONLY)
		filled := make(chan error)
		go func() {
			data, layout := dealtBytes(2+world.Rank(), 4, 8, 2000)
			filled <- f.WriteView(mpi.Slice(data), int64(8*(2+world.Rank())), layout)
		}()
		data, layout := dealtBytes(world.Rank(), 4, 8, 2000)
		for range 3 {
			require.NoError(t, f.WriteViewAll(mpi.Slice(data), int64(8*world.Rank()), layout))
		}
		require.NoError(t, <-filled)
	})
	want, _ := dealtBytes(0, 1, 4*8*2000, 1)
	require.True(t, bytes.Equal(want, contentOf(t, name)))
}

func TestRunsFollowTheTypeMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range testenv.Pick(500, 20_000) {
		spec := typemap.Random(random)
		if random.IntN(4) == 0 {
			spec = randomLayout(random)
		}
		all := spec.Map().Offsets(1)
		skip, size := random.IntN(len(all)+1), random.IntN(len(all)+2)
		var got []int
		for r := range spec.Type().Runs(skip, size) {
			require.True(t, r.Count > 0 && r.Length > 0 && r.Stride >= r.Length, r)
			for i := range r.Count * r.Length {
				got = append(got, r.Offset+i/r.Length*r.Stride+i%r.Length)
			}
		}
		require.True(t, slices.Equal(all[skip:min(skip+size, len(all))], got), "%d bytes from %d of %v", size, skip, spec.Type())
	}
}

func TestDarrayDealsEachElement(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var sizes, blocks, grid []int
		cells, ranks, order := 1, 1, datatype.Order(random.IntN(2))
		for d := range 1 + random.IntN(3) {
			sizes, blocks, grid = append(sizes, random.IntN(9)), append(blocks, random.IntN(4)*random.IntN(4)), append(grid, 1+random.IntN(3))
			cells, ranks = cells*sizes[d], ranks*grid[d]
		}
		array, want := make([]int32, cells), make([][]int32, ranks)
		for cell := range array {
			index, rest := make([]int, len(sizes)), cell
			for d := range sizes {
				if order == datatype.RowMajor {
					d = len(sizes) - 1 - d
				}
				index[d], rest = rest%sizes[d], rest/sizes[d]
			}
			owner := 0
			for d, block := range blocks {
				if block == 0 {
					block = (sizes[d] + grid[d] - 1) / grid[d]
				}
				owner = owner*grid[d] + index[d]/block%grid[d]
			}
			array[cell], want[owner] = int32(cell), append(want[owner], int32(cell))
		}
		for rank := range ranks {
			require.Equal(t, want[rank], packDarray(t, array, datatype.Darray(sizes, blocks, grid, rank, order, int32s)))
		}
	}
}
