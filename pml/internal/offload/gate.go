package offload

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/credit"
)

// A receiver cannot tell how a message was sent, so its size alone decides whether it takes credit.
// One that is longer than maxBuffered takes none, and is always synchronous.
const maxBuffered = 64 << 10

// A Send is a message on its way to the fabric.
type Send struct {
	Request *job.Request
	Src     datatype.Buffer
	Peer    int    // It is a process.
	Source  int    // It is this rank's number at the peer.
	Context uint32 // It is the receiver's id for the context.
	Tag     int
	Mode    pml.Mode
}

// A Signal is the payload of a message about credit. Those have a context of their own.
type Signal struct{ From, Kind, Amount int64 }

// A Fabric is what a Gate needs of its layer.
type Fabric interface {
	// Cost is about the memory that an unexpected message takes. All ranks compute the same.
	Cost(size int) int
	// Transmit starts a send.
	Transmit(Send)
	// Signal sends s, whose receiver gives it to Gate.Signaled.
	Signal(peer int, s Signal)
	// DropStale drops the messages of freed contexts, so that their credit is free.
	DropStale()
}

// A Gate holds a layer's sends back until they have credit. Release and Signaled never call the Fabric,
// so that its callbacks can call them. What they leave to do is done by Poll.
type Gate struct {
	env      job.Env
	fabric   Fabric
	ledger   *credit.Ledger
	buffered int                   // It is the size of the longest message that may take credit, or -1.
	peers    job.PerProcess[*peer] // A peer is nil until used.

	inbox  []Signal
	outbox []outgoing
}

type outgoing struct {
	peer   int
	signal Signal
}

type peer struct {
	gate    *Gate
	rank    int
	source  int // The peer knows this rank by this number.
	account credit.Account
	held    []Send // The first lacks credit, and the others keep their order behind it.
}

// NewGate returns a rank's Gate.
func NewGate(env job.Env, params *mca.Params, fabric Fabric) *Gate {
	limit := credit.Limit.In(params)
	g := &Gate{env: env, fabric: fabric, ledger: credit.NewLedger(limit, env.Size()), buffered: maxBuffered}
	if limit == 0 {
		g.buffered = -1
	}
	return g
}

func (g *Gate) peer(rank int) *peer {
	if rank >= len(g.peers) || g.peers[rank] == nil {
		g.addPeer(rank)
	}
	return g.peers[rank]
}

func (g *Gate) addPeer(rank int) {
	p := &peer{gate: g, rank: rank, source: g.env.NumberAt(rank)}
	g.ledger.Open(&p.account, p, rank)
	g.peers.Set(rank, p)
}

// Send implements pml.Context. It transmits the message once that has credit, and may make it synchronous.
func (c *Context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	g := c.gate
	p := g.peer(c.processes[to])
	s := Send{Request: r, Src: src, Peer: p.rank, Source: p.source, Context: c.peerIDs[to], Tag: tag, Mode: mode}
	if len(p.held) == 0 && p.pay(&s) {
		g.fabric.Transmit(s)
	} else if p.held = append(p.held, s); len(p.held) == 1 {
		p.account.Ask(g.fabric.Cost(src.Size()))
		g.sendSignals()
	}
}

// pay reports whether s may leave.
func (p *peer) pay(s *Send) bool {
	if s.Src.Size() > p.gate.buffered {
		s.Mode |= pml.Sync
		return true
	}
	cost := p.gate.fabric.Cost(s.Src.Size())
	if !p.account.Covers(cost) {
		return false
	}
	p.account.Spend(cost)
	return true
}

// Resume implements credit.Peer.
func (p *peer) Resume(refused bool) {
	g := p.gate
	leaving, overdraft := 0, 0
	for ; leaving < len(p.held); leaving++ {
		s := &p.held[leaving]
		if p.pay(s) {
			continue
		}
		cost := g.fabric.Cost(s.Src.Size())
		if !refused {
			p.account.Ask(cost)
			break
		}
		s.Mode |= pml.Sync
		overdraft += cost
	}
	if overdraft > 0 { // It goes ahead of the messages, which the receiver will release like any others.
		p.Signal(credit.Overdraft, overdraft)
		g.sendSignals()
	}
	for ; leaving > 0 && g.env.Engine().Err() == nil; leaving-- {
		s := p.held[0]
		p.held[0], p.held = Send{}, p.held[1:]
		g.fabric.Transmit(s)
	}
	if len(p.held) == 0 {
		p.held = nil
	}
}

// Signal implements credit.Peer.
func (p *peer) Signal(s credit.Signal, amount int) {
	g := p.gate
	g.outbox = append(g.outbox, outgoing{p.rank, Signal{int64(p.source), int64(s), int64(amount)}})
	g.env.Engine().PollSoon()
}

func (g *Gate) sendSignals() {
	for i := 0; i < len(g.outbox) && g.env.Engine().Err() == nil; i++ { // Sending may add more.
		g.fabric.Signal(g.outbox[i].peer, g.outbox[i].signal)
	}
	g.outbox = g.outbox[:0]
}

// Release notes that a message from a process has been received or dropped.
func (g *Gate) Release(source, size int) {
	if size <= maxBuffered {
		g.peer(source).account.Release(g.fabric.Cost(size))
	}
}

// Signaled takes a signal that has arrived.
func (g *Gate) Signaled(s Signal) { g.inbox = append(g.inbox, s) }

// Idle reports whether Poll has nothing to do.
func (g *Gate) Idle() bool { return len(g.inbox)+len(g.outbox) == 0 }

// Poll acts on the signals that have arrived, and sends this rank's.
func (g *Gate) Poll() (events int) {
	for ; events < len(g.inbox) && g.env.Engine().Err() == nil; events++ { // Acting may add more.
		s := g.inbox[events]
		if credit.Signal(s.Kind) == credit.Ask {
			g.fabric.DropStale()
		}
		if uint64(s.From) >= uint64(g.env.Processes()) || !g.peer(int(s.From)).account.Handle(credit.Signal(s.Kind), int(s.Amount)) {
			g.env.Engine().Stop(fmt.Errorf("%w: a message about credit makes no sense: %+v", job.ErrPeerLost, s))
		}
	}
	g.inbox = g.inbox[:0]
	events += len(g.outbox)
	g.sendSignals()
	return events
}
