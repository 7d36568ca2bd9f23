package jobenv

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// A record is something that ranks send each other. Its one method lists its fields, for both
// directions. Reflection would cost each rank more than all the rest of Init's work.
type record interface{ fields(w *wire) }

// A wire writes fields to its bytes, or reads them from there.
type wire struct {
	bytes           []byte
	reading, broken bool
}

func encode(r record) []byte {
	var w wire
	r.fields(&w)
	return w.bytes
}

var errDamaged = errors.New("it is damaged, or from another version of Starling")

func decode(data []byte, r record) error {
	w := wire{bytes: data, reading: true}
	if r.fields(&w); w.broken || len(w.bytes) > 0 {
		return errDamaged
	}
	return nil
}

func (w *wire) number(n *int) {
	if !w.reading {
		w.bytes = binary.AppendVarint(w.bytes, int64(*n))
	} else if value, size := binary.Varint(w.bytes); size > 0 {
		*n, w.bytes = int(value), w.bytes[size:]
	} else {
		w.broken = true
	}
}

// length carries a count of things that take at least a byte each.
func (w *wire) length(n int) int {
	if w.number(&n); w.reading && (w.broken || n < 0 || n > len(w.bytes)) {
		w.broken = true
		return 0
	}
	return n
}

func (w *wire) flag(set *bool) {
	n := 0
	if *set {
		n = 1
	}
	if w.number(&n); w.reading {
		*set = n != 0
	}
}

func (w *wire) text(s *string) {
	if n := w.length(len(*s)); w.reading {
		*s, w.bytes = string(w.bytes[:n]), w.bytes[n:]
	} else {
		w.bytes = append(w.bytes, *s...)
	}
}

func (w *wire) block(b *[32]byte) {
	s := string(b[:])
	if w.text(&s); w.reading {
		w.broken = w.broken || len(s) != len(b)
		copy(b[:], s)
	}
}

func list[T any](w *wire, items *[]T, field func(*T)) {
	if n := w.length(len(*items)); w.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		field(&(*items)[i])
	}
}

// A table is a record of named values.
type table map[string]string

func (t *table) fields(w *wire) {
	n := w.length(len(*t))
	if n == 0 {
		return
	}
	if !w.reading {
		for _, name := range slices.Sorted(maps.Keys(*t)) {
			value := (*t)[name]
			w.text(&name)
			w.text(&value)
		}
		return
	}
	*t = table{}
	for range n {
		var name, value string
		w.text(&name)
		w.text(&value)
		(*t)[name] = value
	}
}
