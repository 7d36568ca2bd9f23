package datatype

import "github.com/starling-mpi/starling/internal/sys/cpu"

// Pack appends src's packed stream, which may be up to 1 TiB long, to dst. On an error it returns
// dst as it was.
func Pack(dst []byte, src Buffer) ([]byte, error) {
	if err := src.Err(); err != nil {
		return dst, err
	}
	start, size := len(dst), src.Size()
	if size > maxPacked {
		return dst, invalidf("Pack: %d bytes are more than the limit of %d; use PackAt for a part at a time", size, maxPacked)
	}
	dst = cpu.GrowPreemptible(dst, size)[:start+size]
	src.PackAt(dst[start:], 0)
	return dst, nil
}

// Unpack fills dst from the start of src, and returns the bytes used. If src is too short, it
// writes nothing.
func Unpack(dst Buffer, src []byte) (int, error) {
	if err := dst.Err(); err != nil {
		return 0, err
	}
	if len(src) < dst.Size() {
		return 0, invalidf("Unpack: %d bytes cannot fill a buffer of %d", len(src), dst.Size())
	}
	return dst.UnpackAt(src, 0), nil
}

// PackAt copies b's packed stream, from any offset, to dst. It stops at the end of either and
// returns the bytes moved, which are none if b is invalid or offset lies outside the stream.
func (b Buffer) PackAt(dst []byte, offset int) int { return b.move(packing, dst, offset) }

// UnpackAt is the reverse of PackAt: it stores src as the part of b's packed stream that begins at
// offset, and returns the bytes moved.
func (b Buffer) UnpackAt(src []byte, offset int) int { return b.move(unpacking, src, offset) }

// Copy copies the packed stream of src to that of dst, up to the end of the shorter, and returns
// the bytes moved. The two may have any layouts, but must share no byte.
func Copy(dst, src Buffer) int {
	if data, ok := src.Bytes(); ok {
		return dst.UnpackAt(data, 0)
	}
	if data, ok := dst.Bytes(); ok {
		return src.PackAt(data, 0)
	}
	return copyStaged(dst, src)
}

// copyStaged goes through a buffer that stays in the first-level cache. It is apart from Copy so
// that only this case pays for the stack frame.
//
//go:noinline
func copyStaged(dst, src Buffer) int {
	var stage [4 << 10]byte
	size := min(dst.Size(), src.Size())
	for done := 0; done < size; {
		n := src.PackAt(stage[:], done)
		done += dst.UnpackAt(stage[:n], done)
	}
	return size
}
