package main

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

//go:embed birds.txt
var birds string

// readShare returns a rank's lines of a file, or of the birds if path is empty.
func readShare(path string, rank, size int) ([]string, error) {
	if path == "" {
		return linesIn(strings.NewReader(birds), int64(len(birds)), rank, size)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, so the ranks cannot each read a part of it", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := linesIn(file, info.Size(), rank, size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}

// linesIn cuts a text into equal runs of bytes, and returns the lines that begin in a rank's run.
func linesIn(text io.ReaderAt, length int64, rank, size int) (lines []string, err error) {
	start, end := length*int64(rank)/int64(size), length*int64(rank+1)/int64(size)

	// The byte before the run is in a line of an earlier rank. That line is read, but not kept.
	at := max(start-1, 0)
	r := bufio.NewReader(io.NewSectionReader(text, at, length-at))
	for at < end && err == nil {
		var line string
		line, err = r.ReadString('\n')
		if strings.Contains(line, "\x00") {
			return nil, errors.New("a NUL byte shows that this is not text, or is UTF-16: save it as UTF-8")
		}
		if at >= start {
			lines = append(lines, trim(line))
		}
		at += int64(len(line))
	}
	if errors.Is(err, io.EOF) { // The last line has no newline.
		err = nil
	}
	return lines, err
}

// trim takes off a line's ending, of Unix or Windows, and a byte-order mark.
func trim(line string) string {
	return strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\ufeff")
}
