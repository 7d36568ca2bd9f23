// Groupby groups the lines of a text file by key, and writes one sorted file.
//
//	go run ./cmd/mpirun -np 4 ./examples/groupby go.sum
//
// A line's key is its first word, and its value is the rest. The output has a line for each key, in the order of
// their bytes: the key and then its values, in the order of the input and with tabs between them. No rank ever
// holds the whole of either file.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/mpi/mpiio"
)

var output = flag.String("o", "groups.txt", "the file to write")

func main() {
	flag.Parse()
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		if flag.NArg() != 1 {
			return errors.New("give one text file to group")
		}
		mine, err := read(world, flag.Arg(0))
		if err := world.Agree(err); err != nil { // One rank's share may be unreadable.
			return err
		}
		if mine, err = shuffle(world, mine); err != nil {
			return err
		}
		var text []byte
		for _, key := range slices.Sorted(maps.Keys(mine)) {
			text = mine.appendLine(text, key)
		}
		if err := mpiio.WriteFile(world, *output, func(f *mpiio.File) error { return f.Append(mpi.Slice(text)) }); err != nil {
			return err
		}
		keys, err := mpi.AllreduceValue(world, len(mine), mpi.Sum)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("wrote %d keys to %s\n", keys, *output)
		}
		return err
	})
}

// groups maps a key to its values, with a tab before each.
type groups map[string][]byte

func (g groups) add(key, values []byte) {
	g[string(key)] = append(append(g[string(key)], '\t'), values...)
}

func (g groups) appendLine(text []byte, key string) []byte {
	return append(append(append(text, key...), g[key]...), '\n')
}

// read groups this rank's share of the lines, but for blank ones.
func read(world *mpi.Comm, name string) (groups, error) {
	f, err := mpiio.Open(world, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	g := groups{}
	for line, err := range f.Lines() {
		if err != nil {
			return nil, err
		}
		line = bytes.TrimSpace(line)
		if end := bytes.IndexAny(line, " \t"); end >= 0 {
			g.add(line[:end], bytes.TrimSpace(line[end:]))
		} else if len(line) > 0 {
			g.add(line, nil)
		}
	}
	return g, nil
}

// shuffle gives each rank a range of the keys, with all their values. Rank 0 has the first ones.
func shuffle(world *mpi.Comm, mine groups) (groups, error) {
	keys := slices.Sorted(maps.Keys(mine))
	samples, err := mpigob.Allgather(world, dividers(keys, world.Size()))
	if err != nil {
		return nil, err
	}
	// All ranks have the same samples, so they pick the same limits.
	limits := dividers(slices.Sorted(slices.Values(slices.Concat(samples...))), world.Size())
	parts := make([][]byte, world.Size())
	for _, key := range keys {
		to, _ := slices.BinarySearch(limits, key)
		parts[to] = mine.appendLine(parts[to], key)
	}
	if parts, err = mpi.AlltoallSlices(world, parts); err != nil {
		return nil, err
	}
	merged := groups{}
	for _, part := range parts { // The ranks are in the order of the input.
		for line := range bytes.Lines(part) {
			key, values, _ := bytes.Cut(line[:len(line)-1], []byte("\t"))
			merged.add(key, values)
		}
	}
	return merged, nil
}

// dividers returns the keys at which to cut a sorted list into equal parts.
func dividers(sorted []string, parts int) (keys []string) {
	for part := 1; part < parts && len(sorted) > 0; part++ {
		keys = append(keys, sorted[part*len(sorted)/parts])
	}
	return keys
}
