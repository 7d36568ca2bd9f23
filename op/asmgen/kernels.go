package main

import (
	"fmt"
	"slices"
	"strings"
)

// unroll is the number of vectors in one turn of a kernel's main loop. A second loop takes one at a time.
const unroll = 4

// An operation is named as in package op.
type operation string

const (
	sum        operation = "Sum"
	prod       operation = "Prod"
	minimum    operation = "Min"
	maximum    operation = "Max"
	logicalAnd operation = "LogicalAnd"
	logicalOr  operation = "LogicalOr"
	logicalXor operation = "LogicalXor"
	bitAnd     operation = "BitAnd"
	bitOr      operation = "BitOr"
	bitXor     operation = "BitXor"
)

type class string

const (
	signed      class = "Int"
	unsigned    class = "Uint"
	floating    class = "Float"
	complexPair class = "Complex"
)

// A lane is the size of one number in a vector, as the logarithm of its bytes.
type lane int

const (
	lane8 lane = iota
	lane16
	lane32
	lane64
)

// An element is a Go number type. The lane of a complex number is one of its parts.
type element struct {
	class class
	lane  lane
}

// String returns the name of the element's reflect.Kind.
func (e element) String() string {
	bits := 8 << e.lane
	if e.class == complexPair {
		bits *= 2
	}
	return fmt.Sprint(e.class, bits)
}

// A kernel is one assembly function, func(s span), that sets dst[i] = a[i] op b[i].
// s.n is a multiple of the vector's size. Each vector is loaded before its result is stored, so
// dst may be a or b.
type kernel struct {
	op operation
	element
	kinds []string // The kernel serves all of these.
}

func (k kernel) symbol(target string) string {
	name := string(k.op)
	return strings.ToLower(name[:1]) + name[1:] + k.String() + target
}

func (k kernel) isInteger() bool { return k.class == signed || k.class == unsigned }

// allKernels lists a kernel for each operation and element, except that kinds share a kernel wherever
// the bits come out the same.
func allKernels() []kernel {
	var all []kernel
	add := func(op operation, e element, kinds ...string) {
		i := slices.IndexFunc(all, func(k kernel) bool { return k.op == op && k.element == e })
		if i < 0 {
			i, all = len(all), append(all, kernel{op: op, element: e})
		}
		all[i].kinds = append(all[i].kinds, kinds...)
	}
	for l := lane8; l <= lane64; l++ {
		s, u := element{signed, l}, element{unsigned, l}
		for _, op := range []operation{sum, prod, logicalAnd, logicalOr, logicalXor} {
			add(op, u, s.String(), u.String())
		}
		for _, op := range []operation{minimum, maximum} {
			add(op, s, s.String())
			add(op, u, u.String())
		}
		for _, op := range []operation{bitAnd, bitOr, bitXor} {
			add(op, element{unsigned, lane8}, s.String(), u.String())
		}
	}
	for _, op := range []operation{logicalAnd, logicalOr, logicalXor} {
		add(op, element{unsigned, lane8}, "Bool")
	}
	for l := lane32; l <= lane64; l++ {
		f, c := element{floating, l}, element{complexPair, l}
		for _, op := range []operation{sum, prod, minimum, maximum} {
			add(op, f, f.String())
		}
		add(sum, f, c.String())
		add(prod, c, c.String())
	}
	slices.SortStableFunc(all, func(a, b kernel) int { return strings.Compare(string(a.op), string(b.op)) })
	return all
}
