package mpigob

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A tally sums up what a value has in its fields of one name. Gob matches fields by name, skips those that
// the receiver's type lacks, and rounds a float64 to a float32, all without a word. The tallies then differ.
type tally struct {
	count  uint64 // It counts the things that are not zero.
	digest uint64 // It covers the floating-point numbers, in any order.
}

// scramble keeps a number that is rounded up and one that is rounded down from cancelling in a digest.
func scramble(number uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	for range 3 {
		number = (number ^ number>>32) * odd
	}
	return number
}

// tallies has what is in no field under "".
type tallies map[string]*tally

func (ts tallies) of(name string) *tally {
	t := ts[name]
	if t == nil {
		t = new(tally)
		ts[name] = t
	}
	return t
}

// appendTo writes their number, and for each a name, a zero byte and two words. Gob would take
// longer over these than over most values.
func (ts tallies) appendTo(data []byte) []byte {
	data = binary.LittleEndian.AppendUint32(data, uint32(len(ts)))
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		data = append(append(data, name...), 0)
		data = binary.LittleEndian.AppendUint64(data, ts[name].count)
		data = binary.LittleEndian.AppendUint64(data, ts[name].digest)
	}
	return data
}

var errCutShort = errors.New("the message is cut short")

// compare checks that all has arrived that the sender's tallies, as written by appendTo, list.
func (ts tallies) compare(sent []byte) error {
	if len(sent) < 4 {
		return errCutShort
	}
	for n, rest := binary.LittleEndian.Uint32(sent), sent[4:]; n > 0; n-- {
		name, words, _ := bytes.Cut(rest, []byte{0})
		if len(words) < 16 {
			return errCutShort
		}
		what := "the field " + string(name)
		if len(name) == 0 {
			what = "the value"
		}
		switch arrived := ts.of(string(name)); {
		case arrived.count < binary.LittleEndian.Uint64(words):
			return fmt.Errorf("%s was set, but this type has no room for it; receive the type that was sent", what)
		case arrived.digest != binary.LittleEndian.Uint64(words[8:]):
			return fmt.Errorf("%s would be rounded; receive the type that was sent", what)
		}
		rest = words[16:]
	}
	return nil
}
