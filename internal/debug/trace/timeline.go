package trace

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"time"

	"github.com/starling-mpi/starling/job"
)

// shortest leaves room inside a slice for the end of an arrow, however a viewer rounds the times.
const shortest = 4 * time.Nanosecond

// writeEvents writes one rank's elements of the traceEvents array, with its times moved by shift. A
// viewer shows the rank as a process.
func writeEvents(w io.Writer, rank, ranks int, events []event, shift time.Duration) {
	if rank > 0 {
		fmt.Fprint(w, ",\n")
	}
	fmt.Fprintf(w, `{"ph":"M","name":"process_name","pid":%d,"args":{"name":"rank %d"}}`, rank+1, rank)
	threads, passed := assignThreads(events), map[channel]int{}
	for i, e := range events {
		if e.end == 0 {
			continue
		}
		start, length, c := e.start+shift, max(e.end-e.start, shortest), e.channel
		track := fmt.Sprintf(`"pid":%d,"tid":%d`, rank+1, rank+1+threads[i]*ranks) // No two threads of the job share an id.
		fmt.Fprintf(w, ",\n"+`{"ph":"X","name":%q,%s,"ts":%s,"dur":%s`, e.name, track, micros(start), micros(length))
		if c.direction == job.NoPeer {
			fmt.Fprint(w, "}")
			continue
		}
		from, to, phase := rank, c.peer, `"s"`
		if c.direction == job.FromPeer {
			from, to, phase = c.peer, rank, `"f","bp":"e"`
		}
		fmt.Fprintf(w, `,"args":{"from":%d,"to":%d,"tag":%d,"bytes":%d,"communicator":%q}}`, from, to, c.tag, e.bytes, c.comm)
		if c.direction == job.FromPeer && length > 2*shortest {
			// Perfetto points an arrow at the slice that starts later, which for a receive that waited
			// would be the send. So the arrow ends at a mark inside the receive.
			start += length - 2*shortest
			fmt.Fprintf(w, ",\n"+`{"ph":"X","name":"arrival",%s,"ts":%s,"dur":%s}`, track, micros(start), micros(shortest))
		}
		fmt.Fprintf(w, ",\n"+`{"ph":%s,"name":"message","cat":"mpi","id":"%#x",%s,"ts":%s}`,
			phase, arrowID(c.comm, from, to, c.tag, passed[c]), track, micros(start+shortest/2))
		passed[c]++
	}
}

// arrowID is a number, since Perfetto takes no other id.
func arrowID(names ...any) uint64 {
	h := fnv.New64a()
	fmt.Fprintln(h, names...)
	return h.Sum64()
}

func micros(d time.Duration) string { return fmt.Sprintf("%d.%03d", d/1000, d%1000) }

// assignThreads puts calls that overlap, as those of several goroutines do, on different threads of the
// viewer, which cannot draw them on one. Moments stay on the first.
func assignThreads(events []event) []int {
	var spans []int
	for i, e := range events {
		if e.end > e.start {
			spans = append(spans, i)
		}
	}
	slices.SortFunc(spans, func(a, b int) int { return cmp.Compare(events[a].start, events[b].start) })
	threads := make([]int, len(events))
	var busyUntil []time.Duration
	for _, i := range spans {
		thread := slices.IndexFunc(busyUntil, func(end time.Duration) bool { return end <= events[i].start })
		if thread < 0 {
			thread, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		threads[i], busyUntil[thread] = thread, events[i].end
	}
	return threads
}
