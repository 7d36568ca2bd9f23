package mpiio

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/file"
	"github.com/starling-mpi/starling/internal/text/npy"
	"github.com/starling-mpi/starling/mpi"
)

// SaveArray keeps an array in NumPy's .npy format, which records nothing about the ranks. It is collective. src holds
// the box's numbers in row-major order, in any layout. SaveArray replaces the file as [WriteFile] does, and refuses
// boxes that overlap or leave a gap.
func SaveArray(c *mpi.Comm, name string, src mpi.Buffer, box Box) error {
	const call = "SaveArray"
	return (*core.Comm)(c).CallError(call, file.Replace((*core.Comm)(c), call, name, func(f *file.File) error {
		element, err := checkArray(src, box)
		if err := f.Agree(call, fmt.Sprint("saves an array of the shape ", box.Shape), err); err != nil {
			return err
		}
		parts, err := gatherParts(f.Comm(), call, part{box, element, src.Size()})
		if err != nil {
			return err
		}
		h, err := headerOf(parts, c.Rank())
		if err != nil {
			return err
		}
		header := h.Format()
		if c.Rank() == 0 {
			if _, err := f.Write(call, mpi.Slice(header), 0, nil); err != nil {
				return err
			}
		}
		return f.WriteAll(call, src, int64(len(header)), box.layout(h))
	}))
}

// LoadArray fills dst with a box of the array in a .npy file, in row-major order. It is collective, and boxes may
// overlap or leave gaps. It takes each version of the format, either byte order, and Fortran's order too. It refuses
// another shape or element type.
func LoadArray(c *mpi.Comm, name string, dst mpi.Buffer, box Box) error {
	const call = "LoadArray"
	return withArray(c, call, name, func(f *file.File, h npy.Header, offset int) error {
		element, err := checkArray(dst, box)
		switch {
		case err != nil:
		case !slices.Equal(box.Shape, h.Shape):
			err = fmt.Errorf("%w: %s has the shape %v, but the box is of %v; ArrayShape tells a file's shape", mpi.ErrArg, name, h.Shape, box.Shape)
		case element != h.Element && element != npy.Element{}:
			err = fmt.Errorf("%w: %s holds %v, but the buffer holds %v", mpi.ErrBuffer, name, h.Element, element)
		}
		if err := f.Agree(call, "", err); err != nil {
			return err
		}
		var memory file.Memory = dst
		if h.Fortran && len(h.Shape) > 1 {
			memory = transposed{dst, box.Count, h.Size}
		}
		n, err := f.ReadAll(call, memory, int64(offset), box.layout(h))
		if err == nil && n < dst.Size() {
			err = fmt.Errorf("%w: %s has been cut short while it was read", mpi.ErrArg, name)
		}
		if err == nil && h.Swapped {
			swapBytes(dst, h.Element)
		}
		return f.Agree(call, "", err)
	})
}

// ArrayShape returns the shape of the array in a .npy file, which it has found to be whole. It is collective.
func ArrayShape(c *mpi.Comm, name string) (shape []int, err error) {
	err = withArray(c, "ArrayShape", name, func(_ *file.File, h npy.Header, _ int) error {
		shape = h.Shape
		return nil
	})
	return shape, err
}

// withArray opens a .npy file, and calls use if all ranks have found the same header in it.
func withArray(c *mpi.Comm, call, name string, use func(f *file.File, h npy.Header, offset int) error) error {
	f, err := file.Open((*core.Comm)(c), call, name, os.O_RDONLY, 0)
	if err != nil {
		return (*core.Comm)(c).CallError(call, err)
	}
	defer f.Close()
	h, offset, err := readHeader(f, call)
	if err = f.Agree(call, fmt.Sprintf("finds %v of %v in %s", h.Shape, h.Element, name), err); err == nil {
		err = use(f, h, offset)
	}
	return f.CallError(call, err)
}

func readHeader(f *file.File, call string) (h npy.Header, offset int, err error) {
	head := make([]byte, npy.MaxHeader)
	n, readErr := f.Read(call, mpi.Slice(head), 0, nil)
	size, err := f.Size()
	if err := cmp.Or(readErr, err); err != nil {
		return h, 0, err
	}
	if h, offset, err = npy.Parse(head[:n], size); err != nil {
		err = fmt.Errorf("%w: %s %w", mpi.ErrArg, f.Name(), err)
	}
	return h, offset, err
}

// checkArray returns the type of a buffer's numbers, which is zero for the zero Buffer.
func checkArray(buffer mpi.Buffer, box Box) (npy.Element, error) {
	element, err := elementOf(buffer.Type())
	if err := cmp.Or(buffer.Err(), err); err != nil {
		return element, err
	}
	return element, box.check(buffer, element)
}

func elementOf(t *datatype.Type) (npy.Element, error) {
	of := func(class byte, size int) (npy.Element, error) { return npy.Element{Class: class, Size: size}, nil }
	switch kind := t.Kind(); kind {
	case reflect.Invalid:
		return npy.Element{}, nil
	case reflect.Bool:
		return of('b', 1)
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return of('i', 1<<(kind-reflect.Int8))
	case reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return of('u', 1<<(kind-reflect.Uint8))
	case reflect.Float32, reflect.Float64:
		return of('f', 4<<(kind-reflect.Float32))
	case reflect.Complex64, reflect.Complex128:
		return of('c', 8<<(kind-reflect.Complex64))
	}
	switch {
	case t.Holds(datatype.Of[mpi.Float16]()):
		return of('f', 2)
	case t.Holds(datatype.Of[mpi.BFloat16]()):
		return npy.Element{}, fmt.Errorf("%w: NumPy has no BFloat16; convert to float32, or lay uint16 over the slice with datatype.View", mpi.ErrBuffer)
	}
	return npy.Element{}, fmt.Errorf("%w: an array's numbers must have one type that NumPy knows, and those of %v do not; give each field a file of its own", mpi.ErrBuffer, t)
}

// A part is what one rank saves.
type part struct {
	Box
	npy.Element
	bytes int
}

// gatherParts returns each rank's part of an array whose shape they agree on.
func gatherParts(c *core.Comm, call string, mine part) ([]part, error) {
	record := slices.Concat([]int{int(mine.Class), mine.Size, mine.bytes}, mine.Start, mine.Count)
	all := make([]int, c.Size()*len(record))
	err := c.Run(&core.Collective{Kind: coll.Allgather, Name: call, Dst: mpi.Slice(all), Src: mpi.Slice(record)})
	var parts []part
	for r := range slices.Chunk(all, len(record)) {
		start, count := r[3:][:len(mine.Shape)], r[3+len(mine.Shape):]
		parts = append(parts, part{Box{mine.Shape, start, count}, npy.Element{Class: byte(r[0]), Size: r[1]}, r[2]})
	}
	return parts, err
}

// headerOf checks that the parts make one array. Each rank looks only for overlaps with its own, which keeps the cost linear.
func headerOf(parts []part, rank int) (npy.Header, error) {
	mine := parts[rank]
	h, first, bytes := npy.Header{Shape: mine.Shape}, 0, 0
	for other, p := range parts {
		if h.Size == 0 {
			h.Element, first = p.Element, other
		}
		if p.Size > 0 && p.Element != h.Element {
			return h, fmt.Errorf("%w about types: rank %d saves %v, but rank %d saves %v", mpi.ErrMismatch, first, h.Element, other, p.Element)
		}
		if other != rank && mine.bytes > 0 && p.bytes > 0 && mine.overlaps(p.Box) {
			return h, fmt.Errorf("%w: the boxes of ranks %d and %d overlap: %v from %v, and %v from %v", mpi.ErrArg, rank, other, mine.Count, mine.Start, p.Count, p.Start)
		}
		bytes += p.bytes
	}
	switch size, fits := h.Bytes(); {
	case h.Size == 0:
		return h, fmt.Errorf("%w: no rank's buffer has a type; pass an empty slice for the zero Buffer", mpi.ErrBuffer)
	case bytes < size || !fits:
		return h, fmt.Errorf("%w: the boxes leave a gap: they hold %d of the %d numbers of %v", mpi.ErrArg, bytes/h.Size, product(h.Shape), h.Shape)
	}
	return h, nil
}
