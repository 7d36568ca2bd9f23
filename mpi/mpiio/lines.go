package mpiio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/starling-mpi/starling/internal/core/file"
	"github.com/starling-mpi/starling/mpi"
)

// Lines yields this rank's share of a text file, without line ends. Each line goes to one rank, in rank order.
// A line is valid until the next. Each rank calls it by itself, and an error is the last thing yielded.
//
// A line ends in LF or CRLF, or with the file, and may be of any length. A byte-order mark is dropped. A file that
// is compressed, is in UTF-16, or ends its lines in CR alone gives an error on every rank.
func (f *File) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := eachLine(f.core(), func(line []byte) bool { return yield(line, nil) }); err != nil {
			yield(nil, f.core().CallError("Lines", err))
		}
	}
}

const (
	byteOrderMark = "\ufeff"
	headSize      = 64 << 10 // So much of a file tells whether it is text.
	readSize      = 256 << 10
)

// eachLine visits the lines that begin in this rank's share of the bytes.
func eachLine(f *file.File, visit func([]byte) bool) error {
	start, end, skip, err := share(f)
	if err != nil || start == end {
		return err
	}
	if skip { // A line begins at start only if the byte before it ends one.
		start--
	}
	text := &textReader{f, start}
	r := bufio.NewReaderSize(text, readSize)
	var long []byte // It collects a line that does not fit in r.
	for at := start; at < end || len(long) > 0; {
		line, err := r.ReadSlice('\n')
		at += int64(len(line))
		switch partial := errors.Is(err, bufio.ErrBufferFull); {
		case err != nil && !partial && !errors.Is(err, io.EOF):
			return err
		case skip:
			skip = partial
		case partial:
			long = append(long, line...)
		default:
			if len(long) > 0 {
				long = append(long, line...)
				line, long = long, long[:0]
			}
			if len(line) == 0 || !visit(slices.Clip(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			break
		}
	}
	return nil
}

// share cuts the text into equal parts, and returns this rank's. The last has no end, in case the file has grown.
// inner says that the part does not begin the text.
func share(f *file.File) (start, end int64, inner bool, err error) {
	size, err := f.CommonSize()
	if err != nil {
		return 0, 0, false, err
	}
	head := make([]byte, headSize)
	n, err := f.Read("Lines", mpi.Slice(head), 0, nil)
	if err != nil {
		return 0, 0, false, err
	}
	if problem := whyNotText(head[:n]); problem != "" {
		return 0, 0, false, fmt.Errorf("%w: %s %s", mpi.ErrArg, f.Name(), problem)
	}
	var first int64
	if bytes.HasPrefix(head[:n], []byte(byteOrderMark)) {
		first = int64(len(byteOrderMark))
	}
	rank, ranks := f.Comm().Rank(), f.Comm().Size()
	cut := func(rank int) int64 {
		if rank == ranks {
			return math.MaxInt64
		}
		high, low := bits.Mul64(uint64(max(size-first, 0)), uint64(rank))
		part, _ := bits.Div64(high, low, uint64(ranks))
		return first + int64(part)
	}
	return cut(rank), cut(rank + 1), cut(rank) > first, nil
}

// whyNotText completes the sentence "The file ...", or returns "".
func whyNotText(head []byte) string {
	begins := func(magic ...string) bool {
		return slices.ContainsFunc(magic, func(m string) bool { return bytes.HasPrefix(head, []byte(m)) })
	}
	const unpack = ", so the ranks cannot each read a part of it; unpack it with "
	switch {
	case begins("\x1f\x8b"):
		return "is compressed with gzip" + unpack + "gunzip"
	case begins("\x28\xb5\x2f\xfd"):
		return "is compressed with zstd" + unpack + "unzstd"
	case begins("\xfd7zXZ\x00"):
		return "is compressed with xz" + unpack + "unxz"
	case begins("BZh") && bytes.Index(head, []byte("1AY&SY")) == 4:
		return "is compressed with bzip2" + unpack + "bunzip2"
	case begins("PK\x03\x04"):
		return "is a zip archive" + unpack + "unzip"
	case begins("\xff\xfe\x00\x00", "\x00\x00\xfe\xff"):
		return "is in UTF-32; save it as UTF-8, or convert it with iconv -f UTF-32 -t UTF-8"
	case begins("\xff\xfe", "\xfe\xff"):
		return "is in UTF-16; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8"
	case len(head) >= 4 && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0) && (head[0] == 0) != (head[1] == 0):
		return "seems to be in UTF-16, without a byte-order mark; save it as UTF-8, or convert it with iconv"
	case bytes.IndexByte(head, '\n') < 0 && bytes.Count(head, []byte("\r")) > 1:
		return `ends its lines in CR alone; convert it with tr '\r' '\n'`
	}
	return ""
}

// A textReader reads on from an offset. Its errors are causes.
type textReader struct {
	file   *file.File
	offset int64
}

func (r *textReader) Read(p []byte) (int, error) {
	n, err := r.file.Read("Lines", mpi.Slice(p), r.offset, nil)
	if r.offset += int64(n); n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}
