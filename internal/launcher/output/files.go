package output

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// files holds a file for each source, or none at all. Only a source's printer touches its entry.
type files struct {
	labels   *labeller
	bySource []*file
}

type file struct {
	*os.File
	midLine bool
}

func (f *files) create(ranks int) error {
	if f.labels.Dir == "" && f.labels.File == "" {
		return nil
	}
	for source := range protocol.SourceOf(ranks, false) {
		path := f.labels.path(source, ranks)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		created, err := os.Create(path)
		if err != nil {
			return err
		}
		f.bySource = append(f.bySource, &file{File: created})
	}
	return nil
}

// path names a source's file as Open MPI does, with as many digits for the rank as the job's size has.
func (f Format) path(source protocol.Source, ranks int) string {
	rank := fmt.Sprintf("%0*d", len(strconv.Itoa(ranks)), source.Rank())
	switch {
	case f.File != "":
		return strings.Join([]string{f.File, jobName(), rank, strings.TrimPrefix(source.Name(), "std")}, ".")
	case f.NoJobID:
		return filepath.Join(f.Dir, "rank."+rank, source.Name())
	}
	return filepath.Join(f.Dir, "1", "rank."+rank, source.Name())
}

// labelled returns data with a prefix at the start of each line.
func (f *file) labelled(prefix string, data []byte) []byte {
	if prefix == "" {
		return data
	}
	var text []byte
	for line := range bytes.Lines(data) {
		if !f.midLine {
			text = append(text, prefix...)
		}
		text, f.midLine = append(text, line...), line[len(line)-1] != '\n'
	}
	return text
}

// write appends to a source's file, and closes the file when the source ends.
func (f *files) write(p piece) (err error) {
	if p.source == launcher || int(p.source) >= len(f.bySource) || f.bySource[p.source] == nil {
		return nil
	}
	file := f.bySource[p.source]
	if _, err = file.Write(file.labelled(f.labels.prefix(p.source), p.data)); err != nil || len(p.data) == 0 {
		f.bySource[p.source] = nil
		err = errors.Join(err, file.Close())
	}
	return err
}

func (f *files) close() (err error) {
	for source := range f.bySource {
		err = errors.Join(err, f.write(piece{source: protocol.Source(source)}))
	}
	return err
}
