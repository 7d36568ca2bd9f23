package han

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// A relay moves blocks whose sizes only their senders and receivers know, in one message between two nodes. Each node
// has a hub, which is the root if that is there, and else the leader. Bundles make three hops:
//
//	sender --(by receiver)--> its hub --(by receiver, then sender)--> the receiver's hub --(by sender)--> receiver
//
// Ranks are in the order of byNode. A bundle is a count and then an entry for each block: its size and, if it is
// short, its data. A long block goes straight to its receiver afterwards. The counts add up to the number of long
// blocks of the ranks that a bundle comes from.
type relay struct {
	placement
	c     *coll.Comm
	node  int
	limit int // A longer block is never short.

	allToAllLimit int // An Alltoallv's short blocks are no longer than this, which bounds a hub's memory.
	skips         int // This many Alltoallvs are still to be declined. It is the same on all ranks.

	// These are empty between calls.
	local, remote [][]byte // A hub has the unread entries of each of its senders, and of each node.
	entries       [][]byte // A receiver has each sender's entry.
}

const (
	word = 8 // A count or a size has this many bytes.

	// The bundles that one hop of an Alltoallv brings to a hub take about this much at most.
	hubBudget = 4 << 20
	// If that leaves a block less than this, the hubs would have more to do than they spare the other ranks.
	minAllToAllLimit = 256
	// After an Alltoallv whose blocks were mostly long, this many do without bundles.
	skipsAfterLong = 31
	// A rank waits for its long blocks after this many peers.
	peersPerWait = 32
)

func (p *module) newRelay(c *coll.Comm, where placement) *relay {
	r := &relay{placement: where, c: c, node: where.nodeOf[c.Rank()], limit: p.relayLimit, allToAllLimit: p.relayLimit}
	for node := range r.leaders {
		r.allToAllLimit = min(r.allToAllLimit, hubBudget/c.Size()/len(r.ranksOn(node)))
	}
	return r
}

func (*relay) Free() {}

// Alltoallv relays a block from every rank to every rank, where that is likely to pay.
func (r *relay) Alltoallv(dst, src []datatype.Buffer) error {
	if r.skips > 0 || r.allToAllLimit < min(minAllToAllLimit, r.limit) {
		r.skips = max(r.skips-1, 0)
		return coll.ErrSkip
	}
	long := r.run(exchange{everyone, everyone, r.allToAllLimit},
		func(from int) datatype.Buffer { return dst[from] }, func(to int) datatype.Buffer { return src[to] })
	if 2*long > len(dst)*(len(dst)-1) {
		r.skips = skipsAfterLong
	}
	return nil
}

// An exchange says which ranks have blocks for which.
type exchange struct {
	from, to int // Each is the root, or everyone.
	limit    int // A block is short up to this size.
}

const everyone = -1

// only returns those of some ascending ranks that are meant by a root, or by everyone.
func only(ranks []int, root int) []int {
	if root == everyone {
		return ranks
	}
	if i, found := slices.BinarySearch(ranks, root); found {
		return ranks[i : i+1]
	}
	return nil
}

func includes(root, rank int) bool { return root == everyone || root == rank }

func (r *relay) hub(x exchange, node int) int {
	if root := max(x.from, x.to); root != everyone && r.nodeOf[root] == node {
		return root
	}
	return r.leaders[node]
}

// run returns the count of the bundle that this rank has received.
func (r *relay) run(x exchange, dst, src func(peer int) datatype.Buffer) (long int) {
	c, hub := r.c, r.hub(x, r.node)
	c.Announce("relayed")
	var out, in []byte
	if includes(x.from, c.Rank()) {
		out = r.pack(x, src)
	}
	if c.Rank() == hub {
		in = r.forward(x, out)
	} else {
		if out != nil {
			c.Isend(datatype.Slice(out), hub)
		}
		if includes(x.to, c.Rank()) {
			in = r.expect(x, r.countOf(x.from), hub)
			c.WaitAll()
		}
	}
	if c.Err() != nil { // It is not known which blocks are long.
		return 0
	}
	r.entries = slices.Grow(r.entries, c.Size())[:c.Size()]
	if in != nil {
		long, in = int(binary.LittleEndian.Uint64(in)), in[word:]
		for _, from := range r.byNode {
			if includes(x.from, from) {
				r.entries[from] = r.takeEntry(x, &in)
			}
		}
	}
	r.deliver(x, dst, src)
	clear(r.entries)
	r.entries = r.entries[:0]
	return long
}

func (r *relay) countOf(root int) int {
	if root == everyone {
		return len(r.byNode)
	}
	return 1
}

// newBundle returns a bundle with a count, and room for some entries.
func (r *relay) newBundle(x exchange, count, entries int) []byte {
	return binary.LittleEndian.AppendUint64(r.c.Scratch(word + entries*(word+x.limit))[:0], uint64(count))
}

// expect posts the receive of a bundle.
func (r *relay) expect(x exchange, entries, from int) []byte {
	room := r.c.Scratch(word + entries*(word+x.limit))
	r.c.IrecvUpTo(datatype.Slice(room), from)
	return room
}

// pack returns a sender's bundle. Its block for itself counts as empty.
func (r *relay) pack(x exchange, src func(to int) datatype.Buffer) []byte {
	bundle, long := r.newBundle(x, 0, r.countOf(x.to)), 0
	for _, to := range r.byNode {
		if !includes(x.to, to) {
			continue
		}
		var block datatype.Buffer
		if to != r.c.Rank() {
			block = src(to)
		}
		if bundle = binary.LittleEndian.AppendUint64(bundle, uint64(block.Size())); block.Size() > x.limit {
			long++
		} else {
			bundle = bundle[:len(bundle)+block.PackAt(bundle[len(bundle):cap(bundle)], 0)]
		}
	}
	binary.LittleEndian.PutUint64(bundle, uint64(long))
	return bundle
}

// takeEntry takes the first entry off a bundle. After an error there is none, as the bundle may not have come.
func (r *relay) takeEntry(x exchange, bundle *[]byte) []byte {
	if r.c.Err() != nil {
		return nil
	}
	n := word
	if size := binary.LittleEndian.Uint64(*bundle); size <= uint64(x.limit) {
		n += int(size)
	}
	entry := (*bundle)[:n]
	*bundle = (*bundle)[n:]
	return entry
}

// takeCounts takes the counts off some bundles, and returns their sum.
func takeCounts(bundles [][]byte) (sum int) {
	for i, bundle := range bundles {
		if bundle != nil {
			sum, bundles[i] = sum+int(binary.LittleEndian.Uint64(bundle)), bundle[word:]
		}
	}
	return sum
}

// forward is a hub's part. It is given the bundle that the hub has as a sender, and returns the one that it has as a receiver.
func (r *relay) forward(x exchange, out []byte) (in []byte) {
	for _, from := range only(r.ranksOn(r.node), x.from) {
		bundle := out
		if from != r.c.Rank() {
			bundle = r.expect(x, r.countOf(x.to), from)
		}
		r.local = append(r.local, bundle)
	}
	r.c.WaitAll()
	r.swapWithHubs(x)
	long := takeCounts(r.remote)
	for _, to := range only(r.ranksOn(r.node), x.to) {
		bundle := r.newBundle(x, long, r.countOf(x.from))
		for node := range r.leaders {
			for range only(r.ranksOn(node), x.from) {
				bundle = append(bundle, r.takeEntry(x, &r.remote[node])...)
			}
		}
		if to == r.c.Rank() {
			in = bundle
		} else {
			r.c.Isend(datatype.Slice(bundle), to)
		}
	}
	r.c.Start()
	clear(r.local)
	clear(r.remote)
	r.local, r.remote = r.local[:0], r.remote[:0]
	return in
}

// swapWithHubs sorts the local entries by node, and fills remote.
func (r *relay) swapWithHubs(x exchange) {
	long, receiversHere := takeCounts(r.local), len(only(r.ranksOn(r.node), x.to))
	for node := range r.leaders {
		var bundle []byte
		if receivers := len(only(r.ranksOn(node), x.to)); receivers > 0 && len(r.local) > 0 {
			bundle = r.newBundle(x, long, receivers*len(r.local))
			for i := range receivers * len(r.local) {
				bundle = append(bundle, r.takeEntry(x, &r.local[i%len(r.local)])...)
			}
		}
		if node != r.node {
			if bundle != nil {
				r.c.Isend(datatype.Slice(bundle), r.hub(x, node))
			}
			bundle = nil
			if entries := receiversHere * len(only(r.ranksOn(node), x.from)); entries > 0 {
				bundle = r.expect(x, entries, r.hub(x, node))
			}
		}
		r.remote = append(r.remote, bundle)
	}
	r.c.WaitAll()
}

// deliver puts the short blocks in their places, and moves the long ones. It meets the ranks in an order in which two
// are each other's partner, so that it may wait after any. In place it does, so that one spare block is enough.
func (r *relay) deliver(x exchange, dst, src func(peer int) datatype.Buffer) {
	c := r.c
	var spare []byte
	for step := range c.Size() {
		var in, out datatype.Buffer
		peer := (step + c.Size() - c.Rank()) % c.Size()
		entry := r.entries[peer]
		if entry != nil {
			in = dst(peer)
		}
		if includes(x.from, c.Rank()) && includes(x.to, peer) {
			out = src(peer)
		}
		if peer == c.Rank() {
			c.Copy(in, out)
			continue
		}
		inPlace := out.Size() > x.limit && datatype.Same(in, out)
		if inPlace {
			if len(spare) < out.Size() {
				spare = c.Scratch(max(out.Size(), 2*len(spare)))
			}
			out = datatype.Slice(spare[:out.PackAt(spare, 0)])
		}
		if out.Size() > x.limit {
			c.Isend(out, peer)
		}
		if entry != nil {
			r.takeBlock(x, in, entry, peer)
		}
		if inPlace || step%peersPerWait == peersPerWait-1 {
			c.WaitAll()
		}
	}
}

// takeBlock goes by the size in the entry, so it takes the same way as the sender even if it expects another.
func (r *relay) takeBlock(x exchange, dst datatype.Buffer, entry []byte, from int) {
	switch size := binary.LittleEndian.Uint64(entry); {
	case size > uint64(x.limit):
		r.c.Irecv(dst, from)
	case int(size) == dst.Size():
		dst.UnpackAt(entry[word:], 0)
	default:
		r.c.Fail(fmt.Errorf("%w about sizes: expected %d bytes from rank %d, got %d", job.ErrMismatch, dst.Size(), from, size))
	}
}
