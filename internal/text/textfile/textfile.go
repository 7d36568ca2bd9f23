// Package textfile reads the small text files that users write, however their editor saved them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
)

// maxSize is the length of the largest file that Read accepts: enough to name a million hosts.
const maxSize = 64 << 20

const byteOrderMark = "\ufeff"

// Read returns the text of the file at path, as decode cleans it. Every error names the file.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// The size that Stat gives means nothing for a pipe or a device, so the read is what is limited.
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("%s: larger than the limit of %d MiB for a text file", path, maxSize>>20)
	}
	text, err := decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// decode turns UTF-8 or UTF-16 into UTF-8 with no byte-order mark, no non-breaking space, and \n
// alone between lines. A byte that is not UTF-8, such as a Latin-1 letter in a comment, becomes U+FFFD.
func decode(data []byte) (string, error) {
	text := string(data)
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("UTF-16 text ends in half a character; save the file as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	// Marks turn up in the middle too, when files are concatenated.
	clean := strings.NewReplacer("\r\n", "\n", "\r", "\n", byteOrderMark, "", "\u00a0", " ")
	text = clean.Replace(strings.ToValidUTF8(text, "\ufffd"))
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", fmt.Errorf("line %d holds a NUL byte, so this is not text; save the file as UTF-8",
			1+strings.Count(before, "\n"))
	}
	return text, nil
}

// utf16Order returns nil unless data is UTF-16. Without a mark, an ASCII first character tells.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return binary.BigEndian
	case len(data) < 2 || len(data)%2 != 0:
		return nil
	case data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}
