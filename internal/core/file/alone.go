package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// This file holds the reads and writes that a rank does by itself.

const (
	windowSize = 256 << 10 // What one call fetches stays in the second-level cache until its pieces are taken.
	maxHole    = 8 << 10   // Fetching a longer hole costs more than another call.
	lookahead  = 1 << 10   // So many bytes are on their way from memory while a piece is copied.
	coldStream = 6 << 20   // A shorter stream may be in the third-level cache with its source, and then prefetching only costs.

	hugePage   = 2 << 20
	maxMapping = 4 * hugePage // What is mapped counts as the rank's memory.
)

// A scratch is memory that one call borrows. Each part grows as far as it is needed.
type scratch struct {
	window, own, served, told, heard []byte
	filled                           bitmap
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// sized returns n elements of undefined content, and keeps them in s for the next time.
func sized[S ~[]E, E any](s *S, n int) S {
	if cap(*s) < n {
		*s = make(S, n)
	}
	return (*s)[:n]
}

// permits refuses a call on each rank, though only some may come to touch the file.
func (f *File) permits(dir direction) error {
	switch {
	case dir == writing && !writes(f.flag):
		return fmt.Errorf("%s is only open for reading: %w; use Create, or OpenFile with O_RDWR", f.name, syscall.EBADF)
	case dir == reading && f.flag&os.O_WRONLY != 0:
		return fmt.Errorf("%s is only open for writing: %w; use OpenFile with O_RDWR", f.name, syscall.EBADF)
	}
	return nil
}

// view checks the arguments of a read or a write.
func (f *File) view(dir direction, memory Memory, offset int64, layout *datatype.Type) (view, error) {
	if err := f.usable(); err != nil {
		return view{}, err
	}
	if err := f.permits(dir); err != nil {
		return view{}, err
	}
	return newView(memory, offset, layout)
}

// Read fills dst from a view, up to the first byte that lies beyond the end of the file. It returns how many bytes
// it has read, and leaves the rest of dst as it was.
func (f *File) Read(call string, dst Memory, offset int64, layout *datatype.Type) (int, error) {
	v, err := f.view(reading, dst, offset, layout)
	if err != nil {
		return 0, err
	}
	defer f.comm.Trace(call)()
	if data, ok := dst.Bytes(); ok && layout == nil {
		n, err := f.os.ReadAt(data, offset)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return n, f.locate(err)
	}
	size, err := f.Size()
	if err != nil {
		return 0, err
	}
	v.size = v.reach(0, int(size))
	n, err := f.alone(reading, dst, v)
	return n, f.locate(err)
}

// Write stores src in a view, and returns how many bytes it has written.
func (f *File) Write(call string, src Memory, offset int64, layout *datatype.Type) (int, error) {
	v, err := f.view(writing, src, offset, layout)
	if err != nil {
		return 0, err
	}
	defer f.comm.Trace(call)()
	n, err := f.alone(writing, src, v)
	return n, f.locate(err)
}

// alone moves a whole stream, and returns how far it has got. Memory with gaps goes through a buffer, a part at a time.
func (f *File) alone(dir direction, memory Memory, v view) (done int, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	data, contiguous := memory.Bytes()
	for done < v.size && err == nil {
		n := v.size
		if !contiguous {
			n = min(v.size-done, f.stripes.size)
			data = sized(&s.own, n)
		}
		if dir == writing {
			if !contiguous {
				memory.PackAt(data, done)
			}
			n, err = f.writePieces(data[:n], v, done)
		} else if n, err = f.readPieces(data[:n], v, done, s); !contiguous {
			memory.UnpackAt(data[:n], done)
		}
		done += n
	}
	return done, err
}

// writePieces writes the part of a stream that begins at its byte from.
func (f *File) writePieces(part []byte, v view, from int) (done int, err error) {
	for r := range v.runs(from, from+len(part)) {
		for i := range r.Count {
			n, err := f.store(part[done:][:r.Length], r.Offset+i*r.Stride)
			if done += n; err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// store writes one piece. The huge pages that it covers and that the file has already may go through a mapping.
func (f *File) store(piece []byte, offset int) (done int, err error) {
	if len(piece) >= hugePage && f.overwrites && f.maps.Load() {
		size, _ := f.Size() // If that fails, so will the write.
		start, end := (offset+hugePage-1)&^(hugePage-1), min(offset+len(piece), int(size))&^(hugePage-1)
		if start < end {
			done, err = f.os.WriteAt(piece[:start-offset], int64(offset))
		}
		for at := start; at < end && err == nil && f.maps.Load(); at += maxMapping {
			n := min(end-at, maxMapping)
			if !f.mapped(writing, at, at+n, func(window []byte) { cpu.CopyPreemptible(window, piece[done:][:n]) }) {
				break
			}
			done += n
		}
	}
	if err != nil {
		return done, err
	}
	n, err := f.os.WriteAt(piece[done:], int64(offset+done))
	return done + n, err
}

// readPieces reads the part of a stream that begins at its byte from. All of it lies within the file.
func (f *File) readPieces(part []byte, v view, from int, s *scratch) (done int, err error) {
	gather := func(window []byte, lo, n int, cold bool) {
		stream := part[done:][:n]
		for r := range v.runs(from+done, from+done+n) {
			if cold && r.Length >= lookahead/4 && r.Length <= lookahead {
				stream = readAhead(stream, window[r.Offset-lo:], r)
			} else {
				stream = reading.move(stream, window, lo, r)
			}
		}
	}
	for mapping := true; done < len(part); {
		if mapping && f.maps.Load() {
			n, lo, hi, whole := v.nearby(from+done, from+len(part), maxMapping-hugePage)
			if mapping = !whole && hi-lo >= hugePage && f.mapped(reading, lo, hi, func(window []byte) { gather(window, lo, n, len(part) >= coldStream) }); mapping {
				// If the file has shrunk, the rest of its last page has shown zeros.
				if err := f.fetch(sized(&s.window, 1), hi-1); err != nil {
					return done, err
				}
				done += n
				continue
			}
		}
		n, lo, hi, whole := v.nearby(from+done, from+len(part), min(windowSize, f.stripes.size))
		window := part[done:][:n]
		if !whole {
			window = sized(&s.window, hi-lo)
		}
		if err := f.fetch(window, lo); err != nil {
			return done, err
		}
		if !whole {
			gather(window, lo, n, false)
		}
		done += n
	}
	return done, nil
}

// readAhead is move for a window that is not in the processor's cache. It asks for later pieces, and for
// their room in the stream, while it copies.
func readAhead(stream, window []byte, r run) []byte {
	ahead := lookahead / r.Length * r.Stride
	for i := range r.Count {
		at := i * r.Stride
		for line := at + ahead; line < min(at+ahead+r.Length, len(window)); line += cpu.LineSize {
			cpu.WillRead(&window[line])
		}
		for line := lookahead; line < min(lookahead+r.Length, len(stream)); line += cpu.LineSize {
			cpu.WillWrite(&stream[line])
		}
		stream = stream[copy(stream[:r.Length], window[at:]):]
	}
	return stream
}

// nearby returns how many of the stream's next bytes to read in one call, and the offsets within which they lie.
// Those are at most room apart, unless the bytes are one whole piece.
func (v view) nearby(from, to, room int) (n, lo, hi int, whole bool) {
	for r := range v.runs(from, to) {
		if n == 0 {
			if lo, hi = r.Offset, r.Offset; r.Length >= min(room, 2*maxHole) || r.Stride-r.Length > maxHole {
				return r.Length, lo, lo + r.Length, true
			}
		}
		taken := r.below(lo + room)
		if taken == 0 || r.Offset < lo || r.Offset-hi > maxHole || r.Stride-r.Length > maxHole {
			break
		}
		if n, hi = n+taken, max(hi, r.end(taken)); taken < r.size() {
			break
		}
	}
	return n, lo, hi, false
}

// fetch reads bytes that the file is known to have.
func (f *File) fetch(dst []byte, offset int) error {
	_, err := f.os.ReadAt(dst, int64(offset))
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s has shrunk while it was read: %w", f.name, io.ErrUnexpectedEOF)
	}
	return err
}
