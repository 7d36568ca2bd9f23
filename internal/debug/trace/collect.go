package trace

import (
	"bufio"
	"encoding/json"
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
	maxPiece  = 1 << 28 // This is far above the totals of a rank, however many peers it has.
)

// Write is collective over the world, whose errors it leaves in world.Err. Rank 0 asks one rank at a
// time for its part, and so holds one piece at a time. It shows the summary on log, and returns what
// went wrong with the file.
func (r *Recorder) Write(world *coll.Comm, log io.Writer) error {
	engine := r.env.Engine()
	engine.Lock()
	events := r.events
	mine, _ := json.Marshal(r.totals) // They have nothing that JSON refuses.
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
	totals := summary{calls: map[string]callTotal{}}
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

// contribute sends the events in pieces, then an empty piece, and then the totals.
func contribute(world *coll.Comm, events []event, shift time.Duration, totals []byte) {
	out := bufio.NewWriterSize(toRoot{world}, pieceSize)
	writeEvents(out, world.Rank(), world.Size(), events, shift)
	_ = out.Flush() // The error stays in world.
	sendPiece(world, nil)
	sendPiece(world, totals)
}

func collect(world *coll.Comm, rank int, out io.Writer) (totals []byte) {
	for piece := fetchPiece(world, rank); len(piece) > 0; piece = fetchPiece(world, rank) {
		_, _ = out.Write(piece) // Flush has the error.
	}
	return fetchPiece(world, rank)
}

type toRoot struct{ world *coll.Comm }

func (w toRoot) Write(piece []byte) (int, error) {
	sendPiece(w.world, piece)
	return len(piece), w.world.Err()
}

// sendPiece waits until rank 0 asks.
func sendPiece(world *coll.Comm, piece []byte) {
	world.Recv(datatype.Buffer{}, 0)
	world.Send(datatype.Ptr(new(len(piece))), 0)
	world.Send(datatype.Slice(piece), 0)
}

func fetchPiece(world *coll.Comm, rank int) []byte {
	var length int
	world.Exchange(datatype.Ptr(&length), rank, datatype.Buffer{}, rank)
	piece := make([]byte, min(max(length, 0), maxPiece))
	if world.Recv(datatype.Slice(piece), rank); world.Err() != nil {
		return nil
	}
	return piece
}
