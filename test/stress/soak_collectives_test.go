package stress

import (
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

const collectivesPerRound = 12 // A new communicator gets its shared memory within so many.

// collectives makes random calls, of which some stay in flight during later ones and past Free.
func collectives(l *lane) {
	comm := l.comm
	if l.shared.IntN(3) == 0 {
		comm = l.derive()
	}
	var inFlight []func()
	for range collectivesPerRound {
		c := l.newCall(comm)
		pick(l.shared, collectiveKinds...)(c)
		if c.request == (mpi.Request{}) {
			c.verify()
		} else {
			inFlight = append(inFlight, c.verify)
		}
	}
	if comm != l.comm {
		l.check(comm.Free())
	}
	l.own.Shuffle(len(inFlight), func(i, j int) { inFlight[i], inFlight[j] = inFlight[j], inFlight[i] })
	for _, verify := range inFlight {
		verify()
	}
}

// A call is one collective. All ranks agree on its fields up to key.
type call struct {
	*lane
	comm     *mpi.Comm
	blocking bool
	root     int
	layout   *layout
	words    int // A block has so many.
	key      uint64

	name    string
	dst     buffer
	want    []int32
	request mpi.Request
}

func (l *lane) newCall(comm *mpi.Comm) *call {
	random := l.shared
	c := &call{lane: l, comm: comm, blocking: random.IntN(2) == 0, root: random.Int() % comm.Size(), layout: l.anyLayout(random)}
	c.words, c.key = c.layout.roundUp(anyLength(random)), random.Uint64()
	return c
}

func (c *call) verify() {
	c.finish(c.request)
	if err := c.dst.holds(c.want); err != nil {
		c.check(fmt.Errorf("%s on %d ranks with root %d: %w", c.name, c.comm.Size(), c.root, err))
	}
}

// block returns what one rank has for another, or with to 0, for all.
func (c *call) block(from, to int) []int32 { return noise(c.key+uint64(from<<16+to), c.words) }

// blocks joins one block for each rank.
func (c *call) blocks(of func(rank int) []int32) (all []int32) {
	for rank := range c.comm.Size() {
		all = append(all, of(rank)...)
	}
	return all
}

func (c *call) gathered() []int32 {
	return c.blocks(func(rank int) []int32 { return c.block(rank, 0) })
}

// sum adds up the blocks of the first ranks.
func (c *call) sum(first int) []int32 {
	total := make([]int32, c.words)
	for rank := range first {
		for i, word := range c.block(rank, 0) {
			total[i] += word
		}
	}
	return total
}

// prepare returns the buffers of a call that turns src into want. Each rank lays them out its own way.
func (c *call) prepare(name string, want, src []int32) (dstBuffer, srcBuffer mpi.Buffer) {
	layout := pick(c.own, plain, c.layout)
	c.name, c.want, c.dst = name, want, layout.buffer(len(want), nil)
	if len(src) == len(want) && c.own.IntN(4) == 0 {
		c.dst = layout.holding(src)
		return c.dst.Buffer, c.dst.Buffer
	}
	return c.dst.Buffer, pick(c.own, plain, c.layout).holding(src).Buffer
}

func (c *call) atRoot(data []int32) []int32 {
	if c.comm.Rank() == c.root {
		return data
	}
	return nil
}

func (c *call) mine() []int32 { return c.block(c.comm.Rank(), 0) }

func (c *call) run(blocking func() error, nonblocking func() mpi.Request) {
	if c.blocking {
		c.check(blocking())
	} else {
		c.request = nonblocking()
	}
}

var collectiveKinds = []func(*call){
	func(c *call) {
		c.prepare("Barrier", nil, nil)
		c.run(c.comm.Barrier, c.comm.Ibarrier)
	},
	func(c *call) {
		c.name, c.want = "Bcast", c.block(c.root, 0)
		c.dst = pick(c.own, plain, c.layout).buffer(c.words, c.atRoot(c.want))
		c.run(func() error { return c.comm.Bcast(c.dst.Buffer, c.root) },
			func() mpi.Request { return c.comm.Ibcast(c.dst.Buffer, c.root) })
	},
	func(c *call) {
		dst, src := c.prepare("Gather", c.atRoot(c.gathered()), c.mine())
		c.run(func() error { return c.comm.Gather(dst, src, c.root) },
			func() mpi.Request { return c.comm.Igather(dst, src, c.root) })
	},
	func(c *call) {
		dst, src := c.prepare("Scatter", c.mine(), c.atRoot(c.gathered()))
		c.run(func() error { return c.comm.Scatter(dst, src, c.root) },
			func() mpi.Request { return c.comm.Iscatter(dst, src, c.root) })
	},
	func(c *call) {
		dst, src := c.prepare("Allgather", c.gathered(), c.mine())
		c.run(func() error { return c.comm.Allgather(dst, src) },
			func() mpi.Request { return c.comm.Iallgather(dst, src) })
	},
	func(c *call) {
		dst, src := c.prepare("Alltoall",
			c.blocks(func(from int) []int32 { return c.block(from, c.comm.Rank()) }),
			c.blocks(func(to int) []int32 { return c.block(c.comm.Rank(), to) }))
		c.run(func() error { return c.comm.Alltoall(dst, src) },
			func() mpi.Request { return c.comm.Ialltoall(dst, src) })
	},
	func(c *call) {
		dst, src := c.prepare("Reduce", c.atRoot(c.sum(c.comm.Size())), c.mine())
		c.run(func() error { return c.comm.Reduce(dst, src, mpi.Sum, c.root) },
			func() mpi.Request { return c.comm.Ireduce(dst, src, mpi.Sum, c.root) })
	},
	func(c *call) {
		dst, src := c.prepare("Allreduce", c.sum(c.comm.Size()), c.mine())
		c.run(func() error { return c.comm.Allreduce(dst, src, mpi.Sum) },
			func() mpi.Request { return c.comm.Iallreduce(dst, src, mpi.Sum) })
	},
	func(c *call) {
		dst, src := c.prepare("Scan", c.sum(c.comm.Rank()+1), c.mine())
		c.run(func() error { return c.comm.Scan(dst, src, mpi.Sum) },
			func() mpi.Request { return c.comm.Iscan(dst, src, mpi.Sum) })
	},
}
