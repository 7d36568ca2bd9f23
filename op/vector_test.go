package op

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// A vectorCase is one assembly function serving one kind, beside its scalar twin.
type vectorCase struct {
	loops
	name string
	kind reflect.Kind
}

// vectorCases covers every set that this processor runs, not only the fastest.
func vectorCases(t testing.TB) []vectorCase {
	var cases []vectorCase
	for _, set := range usableSets() {
		tab := new(table)
		tab.addScalarLoops()
		tab.addVectorLoops(set)
		for _, v := range set.loops {
			for _, kind := range v.kinds {
				name := fmt.Sprintf("%s/%v/%v", set.name, builtin(v.code), kind)
				cases = append(cases, vectorCase{tab[v.code][kind], name, kind})
			}
		}
	}
	if len(cases) == 0 {
		t.Skip("no vector loops for this processor or build")
	}
	return cases
}

// laneSize is the size of one number, or of one part of a complex one.
func (c vectorCase) laneSize() int {
	if c.kind == reflect.Complex64 || c.kind == reflect.Complex128 {
		return c.unit / 2
	}
	return c.unit
}

// edges returns the bit patterns of a lane that loops most often get wrong, as integer or as float.
func edges(size int) [][]byte {
	sign := uint64(1) << (8*size - 1)
	patterns := []uint64{0, 1, 2, 3, sign - 1, sign >> 1, 1 << (4 * size), 1<<(4*size) - 1}
	for _, v := range []float64{1, 0.1, math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN()} {
		switch size {
		case 4:
			patterns = append(patterns, uint64(math.Float32bits(float32(v))))
		case 8:
			patterns = append(patterns, math.Float64bits(v))
		}
	}
	patterns = append(patterns, map[int]uint64{1: 100, 2: 30000, 4: 0x7f800001, 8: 0x7ff0000000000001}[size])
	var all [][]byte
	for _, p := range patterns {
		for _, v := range []uint64{p, p | sign} {
			all = append(all, binary.LittleEndian.AppendUint64(nil, v)[:size])
		}
	}
	return all
}

// sample returns n bytes that mix edges, ordinary floats, whose rounding matters, and noise.
func sample(random *rand.Rand, size, n int) []byte {
	special := edges(size)
	var s []byte
	for len(s) < n {
		switch choice := random.IntN(4); {
		case choice == 0:
			s = append(s, special[random.IntN(len(special))]...)
		case choice == 1 || size < 4:
			s = append(s, binary.LittleEndian.AppendUint64(nil, random.Uint64())[:size]...)
		case size == 4:
			s = binary.LittleEndian.AppendUint32(s, math.Float32bits(float32(random.NormFloat64())))
		default:
			s = binary.LittleEndian.AppendUint64(s, math.Float64bits(random.NormFloat64()))
		}
	}
	return s
}

// A guarded is room for a buffer at any offset, with known bytes on both sides.
type guarded []byte

const guardSize = 64

var guard = bytes.Repeat([]byte{0xa5}, guardSize)

func newGuarded(n int) guarded { return make(guarded, n+3*guardSize) }

func (g guarded) place(content []byte, offset int) []byte {
	start := guardSize + offset%guardSize
	copy(g[start-guardSize:], guard)
	copy(g[start:], content)
	copy(g[start+len(content):], guard)
	return g[start : start+len(content)]
}

func (g guarded) holds(content []byte, offset int) bool {
	start := guardSize + offset%guardSize
	end := start + len(content)
	return bytes.Equal(g[start-guardSize:start], guard) && bytes.Equal(g[start:end], content) &&
		bytes.Equal(g[end:end+guardSize], guard)
}

// A rig runs a case in guarded memory.
type rig struct {
	vectorCase
	dst, a, b guarded
}

func newRig(c vectorCase, n int) rig { return rig{c, newGuarded(n), newGuarded(n), newGuarded(n)} }

func (c vectorCase) twin(a, b []byte) []byte {
	want := make([]byte, len(a))
	c.scalar(spanOf(want, a, b))
	return want
}

// check combines a and b into a third buffer, into a and into b. The three have different alignments.
func (r rig) check(t *testing.T, want, a, b []byte, offset int) {
	k := Kernel{loops: &r.loops}
	aOffset, bOffset := 3*offset, 5*offset
	expect := func(into string, got []byte, ok bool) {
		if !ok {
			t.Fatalf("%s: %d bytes at offset %d into %s: wrong result or stray write\n   a %x\n   b %x\n got %x\nwant %x",
				r.name, len(a), offset, into, a, b, got, want)
		}
	}
	z, x, y := r.dst.place(a, offset), r.a.place(a, aOffset), r.b.place(b, bOffset)
	k.Combine(z, x, y)
	expect("dst", z, r.dst.holds(want, offset) && r.a.holds(a, aOffset) && r.b.holds(b, bOffset))
	k.Combine(x, x, y)
	expect("a", x, r.a.holds(want, aOffset))
	k.Combine(y, r.a.place(a, aOffset), y)
	expect("b", y, r.b.holds(want, bOffset))
}

// Every length meets every alignment in the long form. Otherwise each length has four alignments, and
// one length that runs both assembly loops and the tail has them all.
func TestVectorLoopsAtEveryLengthAndAlignment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range vectorCases(t) {
		t.Run(c.name, func(t *testing.T) {
			longest := 10 * c.width // This takes two unrolled turns, and two single ones.
			a, b := sample(random, c.laneSize(), longest), sample(random, c.laneSize(), longest)
			want, r := c.twin(a, b), newRig(c, longest)
			for n := 0; n <= longest; n += c.unit {
				offsets := 4
				if testenv.Long() || n == 6*c.width-c.unit {
					offsets = guardSize
				}
				for i := range offsets {
					r.check(t, want[:n], a[:n], b[:n], n+13*i)
				}
			}
		})
	}
}

func TestVectorLoopsOnEveryPairOfEdges(t *testing.T) {
	for _, c := range vectorCases(t) {
		var a, b []byte
		special := edges(c.laneSize())
		for _, x := range special {
			for _, y := range special {
				a, b = append(a, x...), append(b, y...)
			}
		}
		r := newRig(c, len(a))
		for range c.width / c.laneSize() { // Each pair visits each lane.
			a, b = slices.Concat(a[c.laneSize():], a[:c.laneSize()]), slices.Concat(b[c.laneSize():], b[:c.laneSize()])
			r.check(t, c.twin(a, b), a, b, 0)
		}
	}
}

func TestTheFastestSetIsInUse(t *testing.T) {
	sets := usableSets()
	if len(sets) == 0 {
		t.Skip("no vector loops for this processor or build")
	}
	fastest := sets[len(sets)-1]
	t.Log(fastest.name)
	for _, v := range fastest.loops {
		for _, kind := range v.kinds {
			l := byKind[v.code][kind]
			require.Equal(t, reflect.ValueOf(v.loop).Pointer(), reflect.ValueOf(l.vector).Pointer())
			require.Equal(t, fastest.width, l.width)
		}
	}
}

func TestAssemblyGetsBoundedChunks(t *testing.T) {
	var calls []int
	record := func(s span) { calls = append(calls, s.n) }
	buf := make([]byte, 512<<10+72)
	Kernel{loops: &loops{unit: 8, scalar: record, vector: record, width: 32}}.Combine(buf, buf, buf)
	require.Equal(t, []int{256 << 10, 256 << 10, 64, 8}, calls)
}

func FuzzVectorLoops(f *testing.F) {
	cases := vectorCases(f)
	random := rand.New(rand.NewPCG(3, 4))
	for size := 1; size <= 8; size *= 2 {
		f.Add(sample(random, size, 400), sample(random, size, 400), uint8(size))
	}
	f.Fuzz(func(t *testing.T, a, b []byte, offset uint8) {
		for _, c := range cases {
			n := min(len(a), len(b)) / c.unit * c.unit
			newRig(c, n).check(t, c.twin(a[:n], b[:n]), a[:n], b[:n], int(offset))
		}
	})
}

func BenchmarkLoops(b *testing.B) {
	const n = 8 << 10
	for _, c := range vectorCases(b) {
		ones := bytes.Repeat([]byte{0x3f}, 2*n) // These bytes are an ordinary float of either size.
		dst, x, y := make([]byte, n), ones[:n], ones[n:]
		run := func(name string, l loop) {
			b.Run(c.name+"/"+name, func(b *testing.B) {
				b.SetBytes(n)
				for b.Loop() {
					l(spanOf(dst, x, y))
				}
			})
		}
		run("vector", c.vector)
		run("scalar", c.scalar)
	}
}
