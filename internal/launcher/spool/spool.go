// Package spool keeps input and output that must wait in temporary files, so that memory stays bounded.
package spool

import (
	"fmt"
	"os"
)

// fileSize is how much goes into one file before the next is begun.
const fileSize = 128 << 20

// A Spool writes to files that have no name. The collector closes, and so frees, a file that no
// Extent refers to any more. The zero value is ready for use by one goroutine.
type Spool struct {
	file *os.File
	size int64
}

// An Extent is some spooled bytes. Any goroutine may read it.
type Extent struct {
	file   *os.File
	offset int64
	length int
}

// Put stores a copy of data.
func (s *Spool) Put(data []byte) (Extent, error) {
	if s.file == nil || s.size >= fileSize {
		file, err := os.CreateTemp("", "starling-")
		if err != nil {
			return Extent{}, advise(err)
		}
		os.Remove(file.Name())
		s.file, s.size = file, 0
	}
	e := Extent{s.file, s.size, len(data)}
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return Extent{}, advise(err)
	}
	s.size += int64(len(data))
	return e, nil
}

func advise(err error) error { return fmt.Errorf("%w; set TMPDIR to a folder with room", err) }

// Read returns the bytes.
func (e Extent) Read() ([]byte, error) {
	data := make([]byte, e.length)
	_, err := e.file.ReadAt(data, e.offset)
	return data, err
}
