package files

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// numpy runs a script in a folder. In it, each of arrays has its place in row-major order as a number.
func numpy(t *testing.T, folder, script string) {
	const prelude = `
import io, numpy
places = numpy.arange(3 * 7 * 5).reshape(3, 7, 5)
arrays = {name: places.astype(name) for name in "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()}
arrays.update({name: (places - 2j * places).astype(name) + 1j for name in ("complex64", "complex128")}, bool=places % 3 == 0)
`
	for _, python := range []string{"python3", "/usr/bin/python3"} { // The first on PATH may not see the system's packages.
		if exec.CommandContext(t.Context(), python, "-c", "import numpy").Run() == nil {
			cmd := exec.CommandContext(t.Context(), python, "-c", prelude+script)
			cmd.Dir = folder
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, string(output))
			return
		}
	}
	testenv.Missing(t, "needs python3 with NumPy")
}

var numpyShape = []int{3, 7, 5}

// A dtype saves and checks the array of one name.
type dtype struct {
	name        string
	save, check func(t *testing.T, c *mpi.Comm, file string)
}

func dtypeOf[T any](name string, number func(int) T) dtype {
	return dtype{name, func(t *testing.T, c *mpi.Comm, file string) {
		box := slab(c, numpyShape, 1)
		require.NoError(t, mpiio.SaveArray(c, file, mpi.Slice(numbered(box, number)), box))
	}, func(t *testing.T, c *mpi.Comm, file string) { requireArray(t, c, file, numpyShape, number) }}
}

var dtypes = []dtype{
	dtypeOf("int8", as[int8]), dtypeOf("int16", as[int16]), dtypeOf("int32", as[int32]), dtypeOf("int64", as[int64]),
	dtypeOf("uint8", as[uint8]), dtypeOf("uint16", as[uint16]), dtypeOf("uint32", as[uint32]), dtypeOf("uint64", as[uint64]),
	dtypeOf("float32", as[float32]), dtypeOf("float64", as[float64]),
	dtypeOf("complex64", func(i int) complex64 { return complex(float32(i), float32(1-2*i)) }),
	dtypeOf("complex128", func(i int) complex128 { return complex(float64(i), float64(1-2*i)) }),
	dtypeOf("float16", func(i int) mpi.Float16 { return mpi.ToFloat16(float32(i)) }),
	dtypeOf("bool", func(i int) bool { return i%3 == 0 }),
}

func TestNumPyReadsWhatIsSaved(t *testing.T) {
	testenv.NeedLong(t, "starts Python")
	folder := t.TempDir()
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, d := range dtypes {
			d.save(t, world, filepath.Join(folder, d.name))
		}
		line := slab(world, []int{1000}, 0)
		require.NoError(t, mpiio.SaveArray(world, filepath.Join(folder, "line"), mpi.Slice(numbered(line, as[int64])), line))
		require.NoError(t, mpiio.SaveArray(world, filepath.Join(folder, "scalar"), mpi.Slice([]float64{2.5}[:world.Rank()/2]), mpiio.Box{}))
	})
	numpy(t, folder, `
arrays.update(line=numpy.arange(1000, dtype="int64"), scalar=numpy.array(2.5))
for name, want in arrays.items():
    got = numpy.load(name)
    assert got.dtype == want.dtype and numpy.array_equal(got, want), name
    saved = io.BytesIO()
    numpy.save(saved, want)
    assert saved.getvalue() == open(name, "rb").read(), name
`)
}

func TestWhatNumPyWritesIsLoaded(t *testing.T) {
	testenv.NeedLong(t, "starts Python")
	folder := t.TempDir()
	numpy(t, folder, `
for name, array in arrays.items():
    for version, bytes, order in (1, "<", "C"), (2, ">", "C"), (3, "<", "F"), (1, ">", "F"):
        with open(f"{name}.{version}{order}", "wb") as file:
            numpy.lib.format.write_array(file, array.astype(array.dtype.newbyteorder(bytes), order=order), (version, 0))
`)
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		for _, d := range dtypes {
			for _, form := range []string{".1C", ".2C", ".3F", ".1F"} {
				d.check(t, world, filepath.Join(folder, d.name+form))
			}
		}
	})
}
