package typemap

import (
	"reflect"
	"slices"
)

// An Entry is one basic value.
type Entry struct {
	Type   reflect.Type
	Offset int // It counts bytes from the origin.
}

// A Map is a type map: the values of one element, in the order in which they are packed, and its
// markers.
type Map struct {
	Entries  []Entry
	lbs, ubs []int
}

// place appends count consecutive copies of elem, the first at offset.
func (m *Map) place(elem Map, offset, count int) {
	_, extent := elem.Extent()
	for i := range count {
		at := offset + i*extent
		for _, e := range elem.Entries {
			m.Entries = append(m.Entries, Entry{e.Type, at + e.Offset})
		}
		for j := range elem.lbs {
			m.lbs, m.ubs = append(m.lbs, at+elem.lbs[j]), append(m.ubs, at+elem.ubs[j])
		}
	}
}

func (m Map) times(count int) Map {
	var all Map
	all.place(m, 0, count)
	return all
}

// Size returns the bytes of data in one element.
func (m Map) Size() int { return len(m.Offsets(1)) }

// TrueExtent returns the bounds of one element's data.
func (m Map) TrueExtent() (lb, extent int) {
	if len(m.Entries) == 0 {
		return 0, 0
	}
	lb, ub := m.Entries[0].Offset, m.Entries[0].Offset
	for _, e := range m.Entries {
		lb, ub = min(lb, e.Offset), max(ub, e.Offset+int(e.Type.Size()))
	}
	return lb, ub - lb
}

// Extent returns the bounds by the markers, or else by the data and its alignment.
func (m Map) Extent() (lb, extent int) {
	if len(m.lbs) > 0 {
		return slices.Min(m.lbs), slices.Max(m.ubs) - slices.Min(m.lbs)
	}
	lb, extent = m.TrueExtent()
	for slices.ContainsFunc(m.Entries, func(e Entry) bool { return extent%e.Type.Align() != 0 }) {
		extent++
	}
	return lb, extent
}

// Kinds returns the signature of count elements.
func (m Map) Kinds(count int) []reflect.Kind {
	var kinds []reflect.Kind
	for _, e := range m.Entries {
		kinds = append(kinds, e.Type.Kind())
	}
	return slices.Repeat(kinds, count)
}

// Offsets returns where each packed byte of count elements lies, from the origin.
func (m Map) Offsets(count int) []int {
	var offsets []int
	for _, e := range m.times(count).Entries {
		for i := range int(e.Type.Size()) {
			offsets = append(offsets, e.Offset+i)
		}
	}
	return offsets
}

// Disjoint reports whether count elements touch no byte twice, as MPI demands of a receive.
func (m Map) Disjoint(count int) bool {
	offsets := m.Offsets(count)
	slices.Sort(offsets)
	return len(slices.Compact(offsets)) == len(offsets)
}

// Room returns the length of the shortest byte slice that holds count elements, and the index of
// their origin, which may lie outside it.
func (m Map) Room(count int) (size, origin int) {
	lb, extent := m.times(count).TrueExtent()
	return extent, -lb
}

// Pack returns the packed stream of count elements with their origin at memory[origin].
func (m Map) Pack(memory []byte, origin, count int) []byte {
	packed := []byte{}
	for _, offset := range m.Offsets(count) {
		packed = append(packed, memory[origin+offset])
	}
	return packed
}

// Unpack stores packed, in order, in as many bytes of count elements as it fills.
func (m Map) Unpack(memory []byte, origin, count int, packed []byte) {
	for i, offset := range m.Offsets(count) {
		if i < len(packed) {
			memory[origin+offset] = packed[i]
		}
	}
}
