// Package trace is mpi_trace: each rank records its calls, and in Finalize rank 0 writes one timeline
// of them all, in the Chrome trace format.
package trace

import (
	"fmt"
	"os"
	"time"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var (
	fileName = mca.String("mpi_trace", "", "file to which rank 0 writes a timeline of the job in Finalize, for Perfetto").Level(2).Agreed()
	limit    = mca.Int("mpi_trace_limit", 200_000, "calls of each rank that the timeline holds; the summary counts later ones too").Range(0, 1<<30).Level(5)
)

// A Recorder holds one rank's calls. The engine's lock guards it.
type Recorder struct {
	env    job.Env
	file   *os.File // Only rank 0 has it.
	origin time.Time
	limit  int

	// Messages are in the order of sending, or of posting their receives. As that is the order in which
	// they match, the two ends of one can be paired by counting, and it need carry nothing.
	events []event
	totals rankTotals
}

type event struct {
	name       string
	start, end time.Duration // They count from the origin, and end is 0 while the call lasts.
	channel    channel
	bytes      int
}

// A channel is the messages that match in order.
type channel struct {
	comm      string
	peer, tag int // The peer is a rank in the world.
	direction job.Direction
}

// Open returns nil if no trace is wanted. It makes the file, so that a bad name fails Init.
func Open(env job.Env, params *mca.Params) (r *Recorder, err error) {
	path := fileName.In(params)
	if path == "" {
		return nil, nil
	}
	r = &Recorder{env: env, origin: time.Now(), limit: limit.In(params)}
	r.totals = rankTotals{Calls: map[string]callTotal{}, Sent: map[int]pairTotal{}}
	if env.Rank() == 0 {
		if r.file, err = os.Create(path); err != nil {
			return nil, fmt.Errorf("mpi_trace: %w", err)
		}
	}
	return r, nil
}

// Close frees the file of a job that has failed.
func (r *Recorder) Close() {
	if r.file != nil {
		_ = r.file.Close() // Write has reported on it, if it holds anything.
	}
}

// Now needs no lock.
func (r *Recorder) Now() time.Duration { return time.Since(r.origin) }

// reserve returns the place of a new event, which lies past the end once the limit is reached.
func (r *Recorder) reserve() int {
	if len(r.events) >= r.limit {
		r.totals.Dropped++
		return r.limit
	}
	r.events = append(r.events, event{})
	return len(r.events) - 1
}

func (r *Recorder) fill(place int, e event) {
	if place < len(r.events) {
		r.events[place] = e
	}
}

func (r *Recorder) count(e event) {
	total := r.totals.Calls[e.name]
	r.totals.Calls[e.name] = callTotal{total.Count + 1, total.Time + e.end - e.start}
}

// Span records a call that moves no one message, and ends now.
func (r *Recorder) Span(name string, start time.Duration) {
	e := event{name: name, start: start, end: r.Now()}
	r.fill(r.reserve(), e)
	r.count(e)
}

// Begin records a call that lasts until end is called. Neither needs the engine's lock.
func (r *Recorder) Begin(name string) (end func()) {
	start := r.Now()
	return func() {
		engine := r.env.Engine()
		engine.Lock()
		defer engine.Unlock()
		r.Span(name, start)
	}
}

// Monitor is the coll.Monitor that records collectives.
func (r *Recorder) Monitor(_ *coll.Comm, call coll.Call) (after func(), err error) {
	return r.Begin(call.Name), nil
}
