package datatype

import "encoding/binary"

// The binary form of a Type is the calls that made it, so that parsing goes through the same
// checks as building does. After a version byte come the calls, each after those of its parts:
//
//	constructor      1 byte
//	argument count   uvarint
//	arguments        varints, each the difference from the one before
//	parts            uvarints, each the index of an earlier call
//
// The last call is the Type. A part that is used many times is written once.
const binaryVersion = 1

// MarshalBinary returns t in a compact form that [ParseBinary] reads, in any process.
func (t *Type) MarshalBinary() ([]byte, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	return t.appendCalls([]byte{binaryVersion}, map[*Type]int{}), nil
}

func (t *Type) appendCalls(dst []byte, written map[*Type]int) []byte {
	r := t.recipe
	for _, elem := range r.elems {
		if _, ok := written[elem]; !ok {
			dst = elem.appendCalls(dst, written)
		}
	}
	dst = binary.AppendUvarint(append(dst, byte(r.by)), uint64(len(r.args)))
	before := 0
	for _, arg := range r.args {
		dst = binary.AppendVarint(dst, int64(arg-before)) // The difference may wrap, and wraps back when it is read.
		before = arg
	}
	for _, elem := range r.elems {
		dst = binary.AppendUvarint(dst, uint64(written[elem]))
	}
	written[t] = len(written)
	return dst
}

// ParseBinary returns the Type whose binary form is all of data. It has the layout, bounds and
// signature of the original; only the names of Go types are lost. The data need not be trusted:
// it passes the constructors' checks, and time and memory are linear in its length.
func ParseBinary(data []byte) (*Type, error) {
	if len(data) < 2 || data[0] != binaryVersion {
		return nil, invalidf("the data is not a Type in version %d of the binary form", binaryVersion)
	}
	p := parser{rest: data[1:]}
	for len(p.rest) > 0 {
		at := len(data) - len(p.rest)
		r, ok := p.recipe()
		if !ok {
			return nil, invalidf("the binary form of a Type is damaged or cut short after byte %d of %d", at, len(data))
		}
		var t *Type
		if r.by == basic {
			t = basics[r.args[0]]
		} else if t = build(r); t.err != nil {
			return nil, t.err
		}
		p.types = append(p.types, t)
	}
	return p.types[len(p.types)-1], nil
}

type parser struct {
	rest  []byte
	types []*Type
}

// below reads a number that is less than limit.
func (p *parser) below(limit int) (int, bool) {
	v, n := binary.Uvarint(p.rest)
	if n <= 0 || v >= uint64(limit) {
		return 0, false
	}
	p.rest = p.rest[n:]
	return int(v), true
}

func (p *parser) recipe() (r recipe, ok bool) {
	r.by, p.rest = constructor(p.rest[0]), p.rest[1:]
	if r.args, ok = p.args(); !ok {
		return r, false
	}
	parts, ok := r.parts()
	if !ok {
		return r, false
	}
	r.elems = make([]*Type, parts)
	for i := range r.elems {
		index, ok := p.below(len(p.types))
		if !ok {
			return r, false
		}
		r.elems[i] = p.types[index]
	}
	return r, true
}

func (p *parser) args() ([]int, bool) {
	count, ok := p.below(len(p.rest)) // Each takes a byte at least.
	if !ok {
		return nil, false
	}
	args, before := make([]int, count), 0
	for i := range args {
		step, n := binary.Varint(p.rest)
		if n <= 0 {
			return nil, false
		}
		args[i] = before + int(step)
		p.rest, before = p.rest[n:], args[i]
	}
	return args, true
}

// parts returns how many Types r's constructor takes, and whether it takes r's arguments.
func (r recipe) parts() (int, bool) {
	switch n := len(r.args); r.by {
	case basic:
		return 0, n == 1 && uint(r.args[0]) < uint(len(basics)) && basics[r.args[0]] != nil
	case structure:
		return n / 2, n%2 == 0
	case contiguous:
		return 1, n == 1
	case vector, hvector:
		return 1, n == 3
	case indexed, hindexed:
		return 1, n%2 == 0
	case subarray:
		return 1, n%3 == 1
	case resized:
		return 1, n == 2
	}
	return 0, false
}
