// Package vader is the transport between the processes of a node, through shared memory. It is also
// called sm.
//
// The node's ranks map one segment, in which each has up to maxRings rings to read. On a small node every ring
// has one writer. On a larger one the writers share them (shared.go), so that neither a rank's memory nor the cost of
// its poll grows with its peers. A ring costs memory and is polled only once it is used.
//
// Large messages can also be copied straight between the processes, where the kernel allows. The segment never
// grows, as a process outside the world is a node of its own.
package vader

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var (
	eagerLimit  = mca.Size("btl_vader_eager_limit", 32<<10, "largest message sent before its receive is posted")
	maxSendSize = mca.Size("btl_vader_max_send_size", 64<<10, "largest fragment of a long message").Range(btl.MinFrame, 1<<20)
	ringSize    = mca.Size("btl_vader_ring_size", 0,
		"bytes in flight in one ring, of which a rank reads up to 7, rounded up to a power of two; 0 is 1m, or less from 16 ranks on a node").
		Range(0, 1<<28).Agreed()
	largeMessages = mca.Enum("btl_vader_large_messages", "auto",
		"how a large message moves: through the ring, read by the receiver, half read and half written, or whichever is measured to be fastest",
		mca.Choice{Number: 0, Name: "auto"}, mca.Choice{Number: 1, Name: "pipelined"},
		mca.Choice{Number: 2, Name: "read"}, mca.Choice{Number: 3, Name: "split"})
	singleCopy = mca.Enum("btl_vader_single_copy_mechanism", "cma",
		"cma lets ranks read and write each other's memory where the kernel allows; none and emulated never try",
		mca.Choice{Number: 1, Name: "cma"}, mca.Choice{Number: 3, Name: "none"}, mca.Choice{Number: 4, Name: "emulated"})
	singleCopyList = mca.List("smsc", nil, "^cma has the effect of btl_vader_single_copy_mechanism none")
)

func init() {
	btl.Register(btl.Component{Name: "vader", Aliases: []string{"sm"}, Priority: 50, Help: "shared memory within a node", Open: open})
}

type module struct {
	env       job.Env
	params    *mca.Params
	sink      btl.Sink
	ranks     []int // These are the node's ranks, ascending. An index here is a local rank.
	localRank int

	segment    job.Segment // It is nil if this rank is alone on its node.
	layout     layout
	control    *controlBlock
	readers    [maxRings]*reader // A reader is nil until it is needed.
	polled     []*reader         // These rings are in use.
	polledBits uint32            // It has their bits of ringsInUse.
	lastRead   *reader
	blocked    []*endpoint
	copying    copying
}

func open(env job.Env, params *mca.Params) (btl.Module, error) {
	m := &module{env: env, params: params}
	for rank := range env.Size() {
		if env.Node(rank) == env.Node(env.Rank()) {
			m.ranks = append(m.ranks, rank)
		}
	}
	m.localRank = slices.Index(m.ranks, env.Rank())
	if env.Engine().Oversubscription() == job.AmongGoroutines && len(btl.Framework.Requested(params)) == 0 {
		return nil, fmt.Errorf("%w: the ranks are in one process", mca.ErrUnavailable)
	}
	btl.ServeNode(env)
	return m, nil
}

func (m *module) Start(sink btl.Sink) (err error) {
	if len(m.ranks) == 1 {
		return nil
	}
	m.sink, m.layout = sink, newLayout(len(m.ranks), ringSize.In(m.params))
	if m.segment, err = m.env.Segment(m.ranks, "btl_vader", m.layout.size()); errors.Is(err, job.ErrPeerLost) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: lower btl_vader_ring_size, or use --mca btl self,tcp", err)
	}
	m.control = m.layout.control(m.segment.Bytes(), m.localRank)
	m.startCopying()
	m.env.Engine().Register(m)
	return nil
}

func (m *module) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	localRank, onNode := slices.BinarySearch(m.ranks, peer)
	if !onNode || localRank == m.localRank {
		return nil, btl.Limits{}, false
	}
	out, number := m.layout.route(m.localRank, localRank)
	in, _ := m.layout.route(localRank, m.localRank)
	e := &endpoint{
		m:       m,
		peer:    peer,
		inbound: m.reader(in),
		control: m.layout.control(m.segment.Bytes(), localRank),
		writer:  writer{ring: m.layout.ring(m.segment.Bytes(), localRank, out), number: number},
	}
	e.control.ringsInUse.Or(1 << out)
	limits := btl.Limits{
		MaxFrame: min(maxSendSize.In(m.params)+lineSize, m.layout.maxFrame()),
		Eager:    eagerLimit.In(m.params),
		Ways:     m.protocols(),
		Prompt:   true,
	}
	return e, limits, true
}

func (m *module) protocols() btl.Way {
	if singleCopy.In(m.params) != "cma" || slices.Contains(singleCopyList.In(m.params), "^cma") {
		return btl.WayPipelined
	}
	switch largeMessages.In(m.params) {
	case "pipelined":
		return btl.WayPipelined
	case "read":
		return btl.WayRead
	case "split":
		return btl.WaySplit
	}
	return btl.WayPipelined | btl.WayRead | btl.WaySplit
}

// Disconnect makes the module a btl.Survivor.
func (m *module) Disconnect(peer int) {
	localRank, onNode := slices.BinarySearch(m.ranks, peer)
	if !onNode || localRank == m.localRank {
		return
	}
	index, writer := m.layout.route(localRank, m.localRank)
	r := m.reader(index)
	r.salvage(writer, func(frame []byte) { m.sink.Deliver(peer, frame) })
	r.peers[writer] = lost
	m.blocked = slices.DeleteFunc(m.blocked, func(e *endpoint) bool { return e.peer == peer })
}

func (m *module) Close() error {
	if m.segment != nil {
		m.copying.close()
		m.segment.Unmap()
	}
	return nil
}

func (m *module) Poll() (events int) {
	if m.control.ringsInUse.Load() != m.polledBits {
		m.admitRings()
	}
	if m.lastRead != nil {
		m.lastRead.watchData()
	}
	for _, r := range m.polled {
		if r.ready() {
			m.lastRead = r
			events += m.drain(r)
		}
	}
	if len(m.blocked) > 0 {
		events += m.unblock()
	}
	return events
}

// admitRings begins to poll the rings that have come into use.
func (m *module) admitRings() {
	inUse := m.control.ringsInUse.Load()
	for set := inUse &^ m.polledBits; set != 0; set &= set - 1 {
		m.polled = append(m.polled, m.reader(bits.TrailingZeros32(set)))
	}
	m.polledBits = inUse
}

func (m *module) reader(index int) *reader {
	if m.readers[index] == nil {
		r := &reader{ring: m.layout.ring(m.segment.Bytes(), m.localRank, index), peers: m.layout.writers(m.localRank, index)}
		for writer, localRank := range r.peers {
			r.peers[writer] = m.ranks[localRank]
		}
		m.readers[index] = r
	}
	return m.readers[index]
}

// A poll takes only so many frames, or a chunk of bytes, from one ring, so that none starves the others.
const framesPerPoll = 32

func (m *module) drain(r *reader) (frames int) {
	for start := r.at.bytes; frames < framesPerPoll && r.at.bytes-start < cpu.MaxChunk; frames++ {
		frame, peer := r.peek()
		if frame == nil {
			break
		}
		if frames < minBurst-1 {
			r.prefetchNextCell()
		}
		if peer != lost {
			m.sink.Deliver(peer, frame)
		}
		if r.consume() {
			m.makeRoom(r)
		}
	}
	return frames
}

// makeRoom gives a ring's writers credit, and wakes those that wait for it.
func (m *module) makeRoom(r *reader) {
	sleepers := r.giveCredit()
	if sleepers == 0 {
		return
	}
	for writer, peer := range r.peers {
		if sleepers&sleeperBit(writer) == 0 || peer == lost {
			continue
		}
		if localRank, _ := slices.BinarySearch(m.ranks, peer); m.layout.control(m.segment.Bytes(), localRank).disarm() {
			m.env.Ring(peer)
		}
	}
}

// unblock reports one endpoint that has room again.
func (m *module) unblock() (events int) {
	i := slices.IndexFunc(m.blocked, (*endpoint).hasNewCredit)
	if i < 0 {
		return 0
	}
	e := m.blocked[i]
	m.blocked, e.blocked = slices.Delete(m.blocked, i, i+1), false
	m.sink.Writable(e.peer)
	return 1
}

// Arm sets its flags before it looks, and peers publish before they look at the flags, so at least one
// side sees the other.
func (m *module) Arm() (fd int, idle bool) {
	m.control.armed.Store(1)
	for _, e := range m.blocked {
		e.sleepers.Or(sleeperBit(e.number))
	}
	return -1, m.control.ringsInUse.Load() == m.polledBits &&
		!slices.ContainsFunc(m.polled, (*reader).ready) &&
		!slices.ContainsFunc(m.blocked, (*endpoint).hasNewCredit)
}
