package datatype_test

import (
	"bytes"
	"flag"
	"log"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/typemap"
)

// TestMain makes the property tests repeat. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func pack(t require.TestingT, b datatype.Buffer) []byte {
	packed, err := datatype.Pack([]byte{}, b)
	require.NoError(t, err)
	return packed
}

// drawn takes a type's random numbers from rapid, which can then shrink it.
type drawn struct{ t *rapid.T }

func (d drawn) IntN(n int) int { return rapid.IntRange(0, n-1).Draw(d.t, "choice") }

// A sample is a random Buffer in the least memory that holds it, with guard bytes on both sides.
type sample struct {
	datatype.Buffer
	model  typemap.Map
	memory []byte // It includes the guard bytes.
	origin int
}

const guard = 40

func newSample(spec typemap.Spec, count int, seed byte) sample {
	model := spec.Map()
	size, origin := model.Room(count)
	memory := noise(guard+size+guard, seed)
	return sample{datatype.View(memory[guard:guard+size], origin, count, spec.Type()), model, memory, guard + origin}
}

func drawSample(t *rapid.T, seed byte) sample {
	spec := typemap.Random(drawn{t})
	for spec.Type().Size() > 0 && extentOf(spec) > 1<<16 {
		spec = typemap.Random(drawn{t})
	}
	s := newSample(spec, rapid.SampledFrom([]int{1, 2, 3, 0, 9, 21}).Draw(t, "count"), seed)
	require.NoError(t, s.Err())
	t.Logf("%d of %v", s.Count(), s.Type())
	return s
}

// extentOf returns the larger of the magnitude of the extent and the true extent.
func extentOf(spec typemap.Spec) int {
	m := measure(spec.Type())
	return max(m.extent, -m.extent, m.trueExtent)
}

func (s sample) stream() []byte { return s.model.Pack(s.memory, s.origin, s.Count()) }

// after returns what the memory should hold once the start of its stream is replaced.
func (s sample) after(stream []byte) []byte {
	memory := bytes.Clone(s.memory)
	s.model.Unpack(memory, s.origin, s.Count(), stream)
	return memory
}

// drawCuts returns increasing offsets from 0 to size.
func drawCuts(t *rapid.T, size int) []int {
	cuts := append(rapid.SliceOfN(rapid.IntRange(0, size), 0, 8).Draw(t, "cuts"), 0, size)
	slices.Sort(cuts)
	return cuts
}

func TestBoundsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			spec := typemap.Random(drawn{t})
			typ, model := spec.Type(), spec.Map()
			require.Equal(t, measure(model), measure(typ), "%v", typ)

			want := reflect.Invalid
			switch kinds := slices.Compact(model.Kinds(1)); {
			case len(kinds) == 1:
				want = kinds[0]
			case len(kinds) > 1:
				want = reflect.Struct
			}
			require.Equal(t, want, typ.Kind(), "%v", typ)
		}
	})
}

func TestPackAndUnpackResumeAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t, 1)
		requireMovesLikeModel(t, s, drawCuts(t, s.Size()))
	})
}

func requireMovesLikeModel(t require.TestingT, s sample, cuts []int) {
	want, incoming := s.stream(), noise(s.Size(), 2)
	require.Len(t, want, s.Size())
	if data, ok := s.Bytes(); ok {
		require.Equal(t, want, append([]byte{}, data...))
	}
	for i, to := range cuts[1:] {
		from := cuts[i]
		part := make([]byte, guard+to-from+guard)
		require.Equal(t, to-from, s.PackAt(part[guard:guard+to-from], from))
		require.Equal(t, slices.Concat(make([]byte, guard), want[from:to], make([]byte, guard)), part)
	}
	memory := s.after(incoming)
	for i, to := range cuts[1:] {
		require.Equal(t, to-cuts[i], s.UnpackAt(incoming[cuts[i]:to], cuts[i]))
	}
	require.Equal(t, memory, s.memory)
}

// Each width has its own loop, in a vector, in an array of structs and in a list.
func TestEveryRunWidth(t *testing.T) {
	octet := typemap.Spec{Kind: "uint8"}
	for width := 1; width <= 40; width++ {
		for _, tc := range []struct {
			spec  typemap.Spec
			count int
		}{
			{typemap.Spec{Kind: "vector", Count: 8 + width%4, Blocklen: width, Stride: width + 3, Elem: &octet}, 1},
			{typemap.Spec{Kind: "vector", Count: 12, Blocklen: width, Stride: -width, Elem: &octet}, 2},
			{typemap.Spec{Kind: "indexed", Blocklens: []int{1, width}, Displs: []int{200, 0}, Elem: &octet}, 90},
			{typemap.Spec{Kind: "indexed", Blocklens: []int{1, width, width, 2}, Displs: []int{0, 100, 50, 2}, Elem: &octet}, 1},
		} {
			s := newSample(tc.spec, tc.count, 1)
			requireMovesLikeModel(t, s, []int{0, s.Size()})
			requireMovesLikeModel(t, newSample(tc.spec, tc.count, 1), []int{0, 1, s.Size() - 1, s.Size()})
		}
	}
}

// Long lists of short runs become tables of words of 1 to 16 bytes; others stay lists.
func TestLongIndexedTypes(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []string{"int8", "int16", "int32", "float64", "complex128"} {
		for _, longest := range []int{1, 4, 20} {
			list := typemap.Spec{Kind: "hindexed", Elem: &typemap.Spec{Kind: kind}}
			for range 50 {
				list.Blocklens = append(list.Blocklens, 1+source.IntN(longest))
				list.Displs = append(list.Displs, source.IntN(4000)-2000)
			}
			spec := typemap.Spec{Kind: "hvector", Count: 2, Blocklen: 1, Elem: &list}
			s := newSample(spec, 2, 1)
			cuts := []int{0, 1, 2, s.Size()}
			for range 12 {
				cuts = append(cuts, source.IntN(s.Size()))
			}
			slices.Sort(cuts)
			requireMovesLikeModel(t, s, cuts)
		}
	}
}

func TestViewFitsToTheByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t, 1)
		size, origin := s.model.Room(s.Count())
		short := datatype.View(s.memory[:max(size-1, 0)], origin, s.Count(), s.Type())
		early := datatype.View(s.memory, origin-1, s.Count(), s.Type())
		for _, b := range []datatype.Buffer{short, early} {
			if size == 0 {
				require.NoError(t, b.Err())
			} else {
				require.ErrorIs(t, b.Err(), datatype.ErrInvalid)
			}
		}
	})
}

func TestCopyMatchesTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dst, src := drawSample(t, 1), drawSample(t, 2)
		want := dst.after(src.stream())
		require.Equal(t, min(dst.Size(), src.Size()), datatype.Copy(dst.Buffer, src.Buffer))
		require.Equal(t, want, dst.memory)
	})
}

func TestSubSpanOverlapAndSameMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t, 1)
		stream, offsets, size := s.stream(), s.model.Offsets(s.Count()), s.Type().Size()
		drawSub := func() (datatype.Buffer, []int) {
			start := rapid.IntRange(0, s.Count()).Draw(t, "start")
			count := rapid.IntRange(0, s.Count()-start).Draw(t, "count")
			sub := s.Sub(start, count)
			require.Equal(t, stream[start*size:][:count*size], pack(t, sub))
			return sub, offsets[start*size:][:count*size]
		}
		a, x := drawSub()
		b, y := drawSub()
		meet := len(x) > 0 && len(y) > 0 && slices.Min(x) <= slices.Max(y) && slices.Min(y) <= slices.Max(x)
		require.Equal(t, meet, datatype.Overlap(a, b))
		require.Equal(t, slices.Equal(x, y), datatype.Same(a, b))

		var want [2]uintptr
		if len(x) > 0 {
			origin := reflect.ValueOf(s.memory).Pointer() + uintptr(s.origin)
			want = [2]uintptr{origin + uintptr(slices.Min(x)), origin + uintptr(slices.Max(x)+1)}
		}
		lo, hi := a.Span()
		require.Equal(t, want, [2]uintptr{lo, hi})
	})
}

// drawSignature returns a type whose signature often matches that of another.
func drawSignature(t *rapid.T) typemap.Spec {
	a, b := typemap.Field{Count: 1, Type: typemap.Spec{Kind: "int32"}}, typemap.Field{Count: 1, Type: typemap.Spec{Kind: "float32"}}
	word := typemap.Spec{Kind: "struct", Fields: rapid.SliceOfN(rapid.SampledFrom([]typemap.Field{a, b}), 0, 4).Draw(t, "word")}
	if rapid.IntRange(0, 3).Draw(t, "any") == 3 {
		word = typemap.Random(drawn{t}, "int32", "float32")
	}
	return typemap.Spec{Kind: "hvector", Count: rapid.IntRange(1, 4).Draw(t, "repeat"), Blocklen: 1, Stride: 8, Elem: &word}
}

func TestHoldsAndSignatureMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var samples []sample
		for range 8 {
			samples = append(samples, newSample(drawSignature(t), rapid.IntRange(0, 4).Draw(t, "count"), 1))
		}
		for _, a := range samples {
			for _, b := range samples {
				whole, unit := a.model.Kinds(1), b.model.Kinds(1)
				holds := slices.Equal(whole, slices.Repeat(unit, len(whole)/max(len(unit), 1)))
				require.Equal(t, holds, a.Type().Holds(b.Type()), "%v holds %v", a.Type(), b.Type())

				same := slices.Equal(a.model.Kinds(a.Count()), b.model.Kinds(b.Count()))
				require.Equal(t, same, a.Signature() == b.Signature(), "%d of %v, %d of %v", a.Count(), a.Type(), b.Count(), b.Type())
			}
		}
	})
}

// rapid favours small choices, so this also takes an even sample.
func TestManyRandomTypes(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		spec := typemap.Random(source)
		require.Equal(t, measure(spec.Map()), measure(spec.Type()), "%v", spec.Type())
		if extentOf(spec) < 1<<14 {
			s := newSample(spec, 1+source.IntN(12), 1)
			cuts := []int{0, source.IntN(s.Size() + 1), source.IntN(s.Size() + 1), s.Size()}
			slices.Sort(cuts)
			requireMovesLikeModel(t, s, cuts)
		}
	}
}
