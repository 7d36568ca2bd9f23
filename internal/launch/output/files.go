package output

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/starling-mpi/starling/internal/launch/stream"
)

// files holds a file for each source, or none at all. Only a source's printer touches its entry.
type files struct{ bySource []*os.File }

func (f *files) create(dir string, ranks int) error {
	for source := range stream.SourceOf(ranks, false) {
		folder := filepath.Join(dir, "1", "rank."+strconv.Itoa(source.Rank()))
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(folder, source.Name()))
		if err != nil {
			return err
		}
		f.bySource = append(f.bySource, file)
	}
	return nil
}

// write appends to a source's file, and closes the file when the source ends.
func (f *files) write(p piece) (err error) {
	if p.source == launcher || int(p.source) >= len(f.bySource) || f.bySource[p.source] == nil {
		return nil
	}
	file := f.bySource[p.source]
	if _, err = file.Write(p.data); err != nil || len(p.data) == 0 {
		f.bySource[p.source] = nil
		err = errors.Join(err, file.Close())
	}
	return err
}

func (f *files) close() (err error) {
	for source := range f.bySource {
		err = errors.Join(err, f.write(piece{source: stream.Source(source)}))
	}
	return err
}
