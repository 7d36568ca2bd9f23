package file

import (
	"cmp"
	"encoding/binary"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// An exchange is one rank's part in a read or a write in two phases. In each round the ranks tell each other their
// requests, send their runs to the aggregators, and move the data. Rounds that no view touches are left out.
type exchange struct {
	*File
	*scratch
	c      *coll.Comm
	dir    direction
	memory Memory
	view   view // Its pieces ascend, so each stripe takes one stretch of the stream.
	done   int  // The earlier rounds have taken so many bytes of the stream.
	err    error

	asks, asked []request // They have what this rank asks of each rank in this round, and the reverse.
	peers       []peer
	lo, hi      int // The requests for this rank's stripe lie within these offsets, which the window shows.
}

// A request says what a rank has in an aggregator's stripe.
type request struct {
	Bytes     int // It counts the data.
	RunsBytes int // It counts the encoded runs.
	Lo, Hi    int // The data lies within these offsets.
	Next      int // It is the rank's first offset after this round, or finished, or failed.
}

// failed stands for the next offset of a rank that has met an error, and ends the exchange.
const failed = -1

// A peer is what this rank and another exchange in a round.
type peer struct {
	from        int    // This rank's data for the peer's stripe begins here in its stream.
	told, heard []byte // They hold this rank's runs in the peer's stripe, and the peer's in this rank's.
	own, served []byte // They hold the data of those runs.
}

// exchange returns this rank's own error. start is the lowest offset of any rank's view.
func (f *File) exchange(c *coll.Comm, dir direction, memory Memory, v view, start int) error {
	x := exchange{File: f, scratch: scratches.Get().(*scratch), c: c, dir: dir, memory: memory, view: v,
		asks: make([]request, c.Size()), asked: make([]request, c.Size()), peers: make([]peer, c.Size())}
	defer scratches.Put(x.scratch)
	for next := start; next != finished; {
		x.ask(f.stripes.round(next))
		if err := cmp.Or(c.Alltoall(datatype.Slice(x.asked), datatype.Slice(x.asks)), c.Err()); err != nil {
			return err
		}
		next = finished
		for _, r := range x.asked {
			next = min(next, r.Next)
		}
		if next == failed {
			break
		}
		x.round()
	}
	return cmp.Or(c.Err(), x.err)
}

// ask works out this rank's requests in the round that begins at an offset.
func (x *exchange) ask(offset int) {
	clear(x.asks)
	clear(x.peers)
	x.told = x.told[:0]
	for _, owner := range x.stripes.owners {
		offset += x.stripes.size
		ask, from, start := &x.asks[owner], x.done, len(x.told)
		x.done = x.view.reach(from, offset)
		for r := range x.view.runs(from, x.done) {
			if ask.Bytes == 0 {
				ask.Lo, ask.Hi = r.Offset, r.Offset
			}
			x.told, ask.Hi = appendRun(x.told, r, ask.Hi)
			ask.Bytes += r.size()
		}
		ask.RunsBytes, x.peers[owner] = len(x.told)-start, peer{from: from, told: x.told[start:]}
	}
	next := finished
	for r := range x.view.runs(x.done, min(x.done+1, x.view.size)) {
		next = r.Offset
	}
	if x.err != nil {
		next = failed
	}
	for rank := range x.asks {
		x.asks[rank].Next = next
	}
}

func (x *exchange) round() {
	x.postRuns()
	if x.dir == reading {
		x.c.Start()
		x.err = x.fetch(x.window[:x.hi-x.lo], x.lo)
		x.c.WaitAll()
	} else {
		x.filled.reset(x.hi - x.lo)
	}
	for step := 0; step < x.c.Size() && x.c.Err() == nil; {
		step = x.batch(step)
	}
	if x.c.WaitAll(); x.dir == reading || x.c.Err() != nil {
		return
	}
	for lo, hi := range x.filled.stretches() {
		if _, x.err = x.os.WriteAt(x.window[lo:hi], int64(x.lo+lo)); x.err != nil {
			return
		}
	}
}

// postRuns posts the transfers of the runs, and makes room for this rank's stripe.
func (x *exchange) postRuns() {
	total := 0
	x.lo, x.hi = finished, 0
	for _, r := range x.asked {
		if r.Bytes > 0 {
			total, x.lo, x.hi = total+r.RunsBytes, min(x.lo, r.Lo), max(x.hi, r.Hi)
		}
	}
	x.lo = min(x.lo, x.hi)
	x.window = sized(&x.window, x.hi-x.lo)
	heard := sized(&x.heard, total)
	for rank := range x.peers {
		p := &x.peers[rank]
		if rank == x.c.Rank() {
			p.heard = p.told
			continue
		}
		p.heard = take(&heard, x.asked[rank].RunsBytes)
		x.post(p.heard, rank, p.told, rank)
	}
}

// post posts a receive and a send, but none that is empty.
func (x *exchange) post(dst []byte, from int, src []byte, to int) {
	if len(dst) > 0 {
		x.c.Irecv(datatype.Slice(dst), from)
	}
	if len(src) > 0 {
		x.c.Isend(datatype.Slice(src), to)
	}
}

// take cuts n bytes from the front of room.
func take(room *[]byte, n int) (part []byte) {
	part, *room = (*room)[:n], (*room)[n:]
	return part
}

// partners returns the rank whose stripe this one uses in a step, and the rank that uses this one's.
func (x *exchange) partners(step int) (aggregator, client int) {
	return (x.c.Rank() + step) % x.c.Size(), (x.c.Rank() - step + x.c.Size()) % x.c.Size()
}

// batch moves the data of as many steps as fit in the buffers, and returns the next. Ranks may cut their batches
// differently: the lowest step that is unfinished anywhere has been posted by both its ranks, so none waits for ever.
func (x *exchange) batch(first int) (end int) {
	stream, contiguous := x.memory.Bytes()
	ownSize, servedSize := 0, 0
	for end = first; end < x.c.Size(); end++ {
		aggregator, client := x.partners(end)
		own, served := ownSize, servedSize
		if !contiguous {
			own += x.asks[aggregator].Bytes
		}
		if end > 0 {
			served += x.asked[client].Bytes
		}
		if max(own, served) > x.stripes.size {
			break
		}
		ownSize, servedSize = own, served
	}

	ownRoom, servedRoom := sized(&x.own, ownSize), sized(&x.served, servedSize)
	for step := first; step < end; step++ {
		aggregator, client := x.partners(step)
		a, c := &x.peers[aggregator], &x.peers[client]
		if size := x.asks[aggregator].Bytes; contiguous {
			a.own = stream[a.from:][:size]
		} else if a.own = take(&ownRoom, size); x.dir == writing {
			x.memory.PackAt(a.own, a.from)
		}
		if step == 0 {
			c.served = a.own
			continue
		}
		if c.served = take(&servedRoom, x.asked[client].Bytes); x.dir == writing {
			x.post(c.served, client, a.own, aggregator)
		} else {
			x.serve(client)
			x.post(a.own, aggregator, c.served, client)
		}
	}
	if x.c.Start(); first == 0 {
		x.serve(x.c.Rank())
	}
	x.c.WaitAll()

	for step := first; step < end && x.c.Err() == nil; step++ {
		aggregator, client := x.partners(step)
		if a := &x.peers[aggregator]; x.dir == reading && !contiguous {
			x.memory.UnpackAt(a.own, a.from)
		} else if x.dir == writing && step > 0 {
			x.serve(client)
		}
	}
	return end
}

// serve moves a rank's data between this rank's stripe and the message.
func (x *exchange) serve(client int) {
	p, end := &x.peers[client], x.asked[client].Lo
	for encoded, data := p.heard, p.served; len(encoded) > 0; {
		var r run
		r, encoded, end = cutRun(encoded, end)
		if data = x.dir.move(data, x.window, x.lo, r); x.dir == writing {
			for i := range r.Count {
				x.filled.set(r.Offset-x.lo+i*r.Stride, r.Length)
			}
		}
	}
}

// appendRun encodes a run as four short numbers, given the end of the run before. It returns its own end too.
func appendRun(encoded []byte, r run, before int) (_ []byte, end int) {
	for _, n := range [...]int{r.Offset - before, r.Length, r.Count, r.Stride - r.Length} {
		encoded = binary.AppendUvarint(encoded, uint64(n))
	}
	return encoded, r.limit()
}

// cutRun undoes appendRun.
func cutRun(encoded []byte, before int) (r run, rest []byte, end int) {
	next := func() int {
		n, length := binary.Uvarint(encoded)
		encoded = encoded[length:]
		return int(n)
	}
	r = run{Offset: before + next(), Length: next(), Count: next(), Stride: next()}
	r.Stride += r.Length
	return r, encoded, r.limit()
}
