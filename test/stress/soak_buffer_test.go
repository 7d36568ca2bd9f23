package stress

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/typemap"
	"github.com/starling-mpi/starling/mpi"
)

// All data is int32s, called words, so that any two layouts have matching signatures.
const wordSize = 4

// A layout is a type of which any number of elements can be received, with the model's view of it.
type layout struct {
	t       *datatype.Type
	offsets []int // Each of an element's words lies so many bytes from its lowest.
	lb      int
	extent  int // It may be negative.
}

var plain = &layout{t: datatype.Of[int32](), offsets: []int{0}, extent: wordSize}

func newLayouts(random *rand.Rand) (layouts []*layout) {
	const count, maxSparseness = 16, 4
	for len(layouts) < count {
		spec := typemap.RandomDisjoint(random, 1, "int32")
		model := spec.Map()
		lb, extent := model.TrueExtent()
		if extent > maxSparseness*model.Size() {
			continue
		}
		l := &layout{lb: lb, extent: extent * pick(random, 1, 1, -1)}
		l.t = datatype.Resized(lb, l.extent, spec.Type())
		for _, e := range model.Entries {
			l.offsets = append(l.offsets, e.Offset-lb)
		}
		layouts = append(layouts, l)
	}
	return layouts
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (l *lane) anyLayout(random *rand.Rand) *layout {
	return pick(random, plain, pick(random, l.layouts...))
}

// anyLength returns a number of words: mostly few, and now and then enough for every protocol.
func anyLength(random *rand.Rand) int {
	if random.IntN(64) == 0 {
		return random.IntN(200_000)
	}
	return random.IntN(1 << random.IntN(15))
}

// roundUp returns the words of the fewest elements that hold so many.
func (l *layout) roundUp(words int) int {
	return (words + len(l.offsets) - 1) / len(l.offsets) * len(l.offsets)
}

// noise returns the words that a key stands for.
func noise(key uint64, words int) []int32 {
	data := make([]int32, words)
	for i := range data {
		key = key*6364136223846793005 + 1442695040888963407
		data[i] = int32(key >> 32)
	}
	return data
}

// A buffer is elements of a layout, with guard bytes around them and in their gaps.
type buffer struct {
	mpi.Buffer
	layout *layout
	memory []byte
}

const (
	guardSize = 16
	guardByte = 0xa5
)

// buffer has room for at least so many words, and starts with data.
func (l *layout) buffer(words int, data []int32) buffer {
	count, step := l.roundUp(words)/len(l.offsets), max(l.extent, -l.extent)
	memory := bytes.Repeat([]byte{guardByte}, count*step+2*guardSize)
	first := guardSize
	if l.extent < 0 && count > 0 {
		first += (count - 1) * step
	}
	for element := first; len(data) > 0; element += l.extent {
		n := min(len(data), len(l.offsets))
		for i, word := range data[:n] {
			binary.NativeEndian.PutUint32(memory[element+l.offsets[i]:], uint32(word))
		}
		data = data[n:]
	}
	return buffer{datatype.View(memory, first-l.lb, count, l.t), l, memory}
}

func (l *layout) holding(data []int32) buffer { return l.buffer(len(data), data) }

// holds checks that b starts with data, and that no other byte has changed.
func (b buffer) holds(data []int32) error {
	want := b.layout.buffer(b.Size()/wordSize, data).memory
	if bytes.Equal(b.memory, want) {
		return nil
	}
	i := 0
	for b.memory[i] == want[i] {
		i++
	}
	return fmt.Errorf("%d words in %d of %v: byte %d is %#x, not %#x", len(data), b.Count(), b.Type(), i, b.memory[i], want[i])
}
