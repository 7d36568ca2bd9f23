package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

const (
	pieceSize = 256 << 10
	maxList   = 1 << 24 // This is far above a piece, and above the peers that a rank can have.
)

// Write is collective over the world, whose errors it leaves in world.Err. Rank 0 asks one rank at a
// time for its part, and so holds one piece at a time. It shows the summary on log, and returns what
// went wrong with the file.
func (r *Recorder) Write(world *coll.Comm, log io.Writer) error {
	engine := r.env.Engine()
	engine.Lock()
	events, mine := r.events, r.rankTotals()
	r.events, r.limit = nil, 0
	engine.Unlock()

	origins := make([]int64, world.Size())
	if err := world.Allgather(datatype.Slice(origins), datatype.Ptr(new(r.origin.UnixNano()))); err != nil {
		world.Fail(err)
		return nil
	}
	shift := time.Duration(r.origin.UnixNano() - slices.Min(origins))
	if world.Rank() != 0 {
		contribute(world, events, shift, mine)
		return nil
	}

	out := bufio.NewWriterSize(r.file, pieceSize) // The Writer keeps its first error for Flush.
	fmt.Fprintln(out, `{"traceEvents":[`)
	writeEvents(out, 0, world.Size(), events, shift)
	totals := summary{calls: map[[32]byte]callTotal{}}
	totals.add(mine)
	for rank := 1; rank < world.Size(); rank++ {
		totals.add(collect(world, rank, out))
	}
	fmt.Fprintln(out, "\n]}")
	if err := errors.Join(out.Flush(), r.file.Close()); err != nil {
		return fmt.Errorf("mpi_trace: %w", err)
	}
	if world.Err() == nil {
		fmt.Fprintf(log, "starling: the trace is in %s\n%v", r.file.Name(), &totals)
	}
	return nil
}

func contribute(world *coll.Comm, events []event, shift time.Duration, mine rankTotals) {
	out := bufio.NewWriterSize(toRoot{world}, pieceSize)
	writeEvents(out, world.Rank(), world.Size(), events, shift)
	_ = out.Flush() // The error stays in world.
	sendList[byte](world, nil)
	sendList(world, mine.calls)
	sendList(world, mine.pairs)
	sendList(world, mine.dropped)
}

func collect(world *coll.Comm, rank int, out io.Writer) rankTotals {
	for piece := fetchList[byte](world, rank); len(piece) > 0; piece = fetchList[byte](world, rank) {
		_, _ = out.Write(piece) // Flush has the error.
	}
	return rankTotals{fetchList[callTotal](world, rank), fetchList[pairTotal](world, rank), fetchList[int](world, rank)}
}

type toRoot struct{ world *coll.Comm }

func (w toRoot) Write(piece []byte) (int, error) {
	sendList(w.world, piece)
	return len(piece), w.world.Err()
}

// sendList waits until rank 0 asks.
func sendList[T any](world *coll.Comm, list []T) {
	world.Recv(datatype.Buffer{}, 0)
	world.Send(datatype.Ptr(new(len(list))), 0)
	world.Send(datatype.Slice(list), 0)
}

func fetchList[T any](world *coll.Comm, rank int) []T {
	var length int
	world.Exchange(datatype.Ptr(&length), rank, datatype.Buffer{}, rank)
	list := make([]T, min(max(length, 0), maxList))
	if world.Recv(datatype.Slice(list), rank); world.Err() != nil {
		return nil
	}
	return list
}
