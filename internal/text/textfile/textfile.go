// Package textfile reads the small text files that users write, however their editor saved them.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is the length of the largest file that Read accepts: enough to name a million hosts.
const maxSize = 64 << 20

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

// decode reads data as UTF-8 unless a byte-order mark says that it is UTF-16. The result has no mark,
// no non-breaking space, and \n alone between lines. A byte that is not UTF-8, such as a Latin-1 letter
// in a comment, becomes U+FFFD.
func decode(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", err
	}
	// Marks turn up in the middle too, when files are concatenated.
	clean := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ")
	text := clean.Replace(strings.ToValidUTF8(string(data), "\ufffd"))
	if before, _, found := strings.Cut(text, "\x00"); found {
		return "", fmt.Errorf("line %d holds a NUL byte, so this is not text, or is UTF-16 without a byte-order mark; "+
			"save the file as UTF-8, or convert it with iconv -f UTF-16LE -t UTF-8", 1+strings.Count(before, "\n"))
	}
	return text, nil
}
