// Package npy reads and writes the header of NumPy's .npy format.
//
// A file has a magic string, a version, the length of a Python dictionary, that dictionary, and then the elements.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

const magic = "\x93NUMPY"

const (
	// MaxHeader is the most that Parse needs of a file. NumPy itself refuses a header of over 10,000 bytes.
	MaxHeader = 16 << 10
	// MaxDimensions is NumPy's limit.
	MaxDimensions = 64
)

// An Element is a type of number.
type Element struct {
	Class byte // It is one of b, i, u, f and c, for bool, int, uint, float and complex.
	Size  int  // It counts bytes.
}

// String returns a name such as "float64", which is NumPy's and Go's.
func (e Element) String() string {
	if e.Class == 'b' {
		return "bool"
	}
	return map[byte]string{'i': "int", 'u': "uint", 'f': "float", 'c': "complex"}[e.Class] + strconv.Itoa(8*e.Size)
}

// A Header describes an array.
type Header struct {
	Element
	Swapped bool // The byte order is not this machine's.
	Fortran bool // The first index varies fastest.
	Shape   []int
}

// Bytes returns the size of the elements, and false if that is beyond 2^60.
func (h Header) Bytes() (int, bool) {
	size, fits := uint64(h.Size), true
	for _, n := range h.Shape {
		if n == 0 {
			return 0, true
		}
		var high uint64
		high, size = bits.Mul64(size, uint64(n))
		fits = fits && high == 0 && size <= 1<<60
	}
	return int(size), fits
}

func littleEndian() bool { return binary.NativeEndian.Uint16([]byte{1, 0}) == 1 }

// Format returns the header in version 1.0, byte for byte as NumPy writes it.
func (h Header) Format() []byte {
	order, fortran := '>', "False"
	if h.Size == 1 {
		order = '|'
	} else if littleEndian() != h.Swapped {
		order = '<'
	}
	if h.Fortran {
		fortran = "True"
	}
	shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(h.Shape), "[]"), " ", ", ")
	if len(h.Shape) == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (%s), }", order, h.Class, h.Size, fortran, shape)
	if len(h.Shape) > 0 { // NumPy leaves room for the first length to grow to 21 digits.
		text += strings.Repeat(" ", 21-len(strconv.Itoa(h.Shape[0])))
	}
	const prefix = len(magic) + 4
	text += strings.Repeat(" ", 64-(prefix+len(text)+1)%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}

// Parse is given a file's size, and its first bytes up to MaxHeader. It returns the header and the offset of the
// elements, which it has proved to lie within the file. Its errors complete the sentence "The file ...".
func Parse(head []byte, fileSize int64) (h Header, offset int, err error) {
	text, offset, err := dictionary(head)
	if err != nil {
		return Header{}, 0, err
	}
	if h, err = parseDictionary(text); err != nil {
		return Header{}, 0, err
	}
	size, fits := h.Bytes()
	if !fits {
		return Header{}, 0, fmt.Errorf("has a damaged header: no file can hold the shape %v", h.Shape)
	}
	if held := fileSize - int64(offset); held < int64(size) {
		return Header{}, 0, fmt.Errorf("is cut short: %v of %v takes %d bytes, but %d follow the header", h.Shape, h.Element, size, held)
	}
	return h, offset, nil
}

var errCutShort = errors.New("is cut short within its header")

// dictionary returns the header's text, and its end.
func dictionary(head []byte) (text string, end int, err error) {
	switch {
	case bytes.HasPrefix(head, []byte("PK")):
		return "", 0, errors.New("is a zip archive, such as numpy.savez writes; unzip it, or use numpy.save")
	case len(head) == 0:
		return "", 0, errors.New("is empty, so it is not a .npy file")
	case !strings.HasPrefix(magic, string(head[:min(len(head), len(magic))])):
		return "", 0, errors.New("is not a .npy file, such as numpy.save writes")
	case len(head) < 12:
		return "", 0, errCutShort
	}
	var start, length int
	switch version := string(head[6:8]); version {
	case "\x01\x00":
		start, length = 10, int(binary.LittleEndian.Uint16(head[8:]))
	case "\x02\x00", "\x03\x00":
		start, length = 12, int(binary.LittleEndian.Uint32(head[8:]))
	default:
		return "", 0, fmt.Errorf("has version %d.%d of the .npy format, not 1.0, 2.0 or 3.0", version[0], version[1])
	}
	switch end = start + length; {
	case end > MaxHeader:
		return "", 0, fmt.Errorf("has a damaged header: it claims %d bytes, and the limit is %d", end, MaxHeader)
	case end > len(head):
		return "", 0, errCutShort
	}
	return string(head[start:end]), end, nil
}

var (
	entry = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^()]*\)|\[.*\])\s*(?:,\s*|$)`)
	descr = regexp.MustCompile(`^['"]([<>|=]?)(b1|[iu][1248]|f[248]|f16|c8|c16|c32)['"]$`)
	tuple = regexp.MustCompile(`^\(\s*((\d+L?\s*,\s*)+(\d+L?\s*)?)?\)$`) // Python 2 wrote an L after a long.
)

func parseDictionary(text string) (h Header, err error) {
	damaged := fmt.Errorf("has a damaged header: %.200q", strings.TrimSpace(text))
	rest, opens := strings.CutPrefix(strings.TrimSpace(text), "{")
	rest, closes := strings.CutSuffix(rest, "}")
	entries := map[string]string{}
	for match := entry.FindStringSubmatch(rest); match != nil; match = entry.FindStringSubmatch(rest) {
		entries[match[1]], rest = match[2], rest[len(match[0]):]
	}
	order := entries["fortran_order"]
	if !opens || !closes || rest != "" || len(entries) != 3 || entries["descr"] == "" ||
		order != "True" && order != "False" || !tuple.MatchString(entries["shape"]) {
		return h, damaged
	}
	h.Fortran, h.Shape = order == "True", []int{}
	for digits := range strings.FieldsFuncSeq(entries["shape"], func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.ParseUint(digits, 10, 64)
		if err != nil || n > math.MaxInt || len(h.Shape) == MaxDimensions {
			return h, damaged
		}
		h.Shape = append(h.Shape, int(n))
	}
	match := descr.FindStringSubmatch(entries["descr"])
	if match == nil {
		return h, fmt.Errorf("has the dtype %.200s, which is no plain number or bool; convert it with astype, or save each field by itself", entries["descr"])
	}
	h.Class = match[2][0]
	h.Size, _ = strconv.Atoi(match[2][1:]) // The pattern has matched only digits.
	h.Swapped = h.Size > 1 && (match[1] == ">" && littleEndian() || match[1] == "<" && !littleEndian())
	return h, nil
}
