// Package psm2 simulates the PSM2 library of an Omni-Path fabric: endpoints that share a job key,
// each with a matched queue. It knows nothing of MPI.
//
// TCP connections stand in for the hardware. The engine's polls move packets from them into an
// endpoint's inbox, and rendezvous data into the memory that waits for it. All else happens only
// when the caller makes progress, through Ipeek, Wait or a probe that misses.
//
// As in PSM2, calls on one endpoint must not overlap: all but Open, Start and Close need the
// engine's lock.
package psm2

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/tcp"
	"github.com/starling-mpi/starling/job"
)

// These are PSM2's limits.
const (
	// SizeLimit is the least length that does not fit in 32 bits.
	SizeLimit = 1 << 32
	// EagerWithinNode is the largest message that leaves before a receive asks for it.
	EagerWithinNode = 16_000
	// EagerBetweenNodes is the same for a peer on another node.
	EagerBetweenNodes = 64_000
	// RanksPerContext is how many processes can share a hardware context.
	RanksPerContext = 8
)

// These are the library's errors.
var (
	ErrTooManyEndpoints = errors.New("a process can open only one PSM2 endpoint")
	ErrNoContexts       = errors.New("no free PSM2 hardware context")
	ErrWrongKey         = errors.New("PSM2 cannot connect: the peer's job key differs")
	ErrTooLong          = errors.New("too long for PSM2")
	ErrIncomplete       = errors.New("the PSM2 request is not complete")
	ErrMatched          = errors.New("the PSM2 receive has been matched")
	ErrBadRequest       = errors.New("the PSM2 request does not allow this")
)

// Under these keys a rank puts its addresses and the fingerprint of its job key.
const wireKey, fingerprintKey = "psm2sim", "psm2sim.key"

// Config describes an endpoint and its link to the fabric.
type Config struct {
	Key Key
	// SizeLimit is the least length that is refused, at most the constant of that name.
	SizeLimit int
	// HardwareContexts is how many each node has.
	HardwareContexts int
	// Latency is added to each packet from another rank.
	Latency time.Duration
	// Bandwidth is in bytes a second, each way. Zero is no limit.
	Bandwidth int

	// Encrypt, Interfaces and Logf are those of tcp.Config.
	Encrypt    string
	Interfaces tcpconn.Filter
	Logf       func(format string, args ...any)
}

// An Endpoint is one rank's port on the fabric, with its matched queue.
type Endpoint struct {
	env    job.Env
	engine *job.Engine
	config Config
	mesh   *tcp.Mesh // It is nil in a job of one rank.
	dial   func(rank int) link
	peers  job.PerProcess[*Peer] // A peer is nil until used.

	posted       postedReceives
	unexpected   unexpectedMessages
	completed    requestList
	onUnexpected func(Tag)

	inbox  packetQueue
	delays delays

	requests spares[Request]
	packets  spares[packet]
	buffers  bufferPool
}

// Open opens this rank's endpoint, and puts its address.
func Open(env job.Env, config Config) (*Endpoint, error) {
	if err := takeHardwareContext(env, config.HardwareContexts); err != nil {
		return nil, err
	}
	e := newEndpoint(env, config)
	if env.Size() == 1 {
		return e, nil
	}
	mesh, err := tcp.Open(env, tcp.Config{
		Key:        wireKey,
		MaxFrame:   headerSize + EagerBetweenNodes,
		Timeout:    tcp.DefaultTimeout,
		Interfaces: config.Interfaces,
		Encrypt:    config.Encrypt,
		CheckPeer:  e.checkKey,
		Logf:       config.Logf,
	})
	if err != nil {
		return nil, err
	}
	e.mesh, e.dial = mesh, func(rank int) link { return mesh.Connect(rank) }
	env.Put(fingerprintKey, config.Key.fingerprint())
	return e, nil
}

func newEndpoint(env job.Env, config Config) *Endpoint {
	return &Endpoint{
		env:    env,
		engine: env.Engine(),
		config: config,
		delays: delays{latency: config.Latency, bandwidth: config.Bandwidth, epoch: time.Now()},
	}
}

// takeHardwareContext fails on all the ranks of a node that has too few, and not just on the last.
func takeHardwareContext(env job.Env, contexts int) error {
	type endpointOpened struct{}
	first := false
	_, err := env.Shared(endpointOpened{}, func() (io.Closer, error) {
		first = true
		return io.NopCloser(nil), nil
	})
	if !first {
		return errors.Join(ErrTooManyEndpoints, err)
	}
	neighbors := 0
	for rank := range env.Size() {
		if env.Node(rank) == env.Node(env.Rank()) {
			neighbors++
		}
	}
	if neighbors > contexts*RanksPerContext {
		return fmt.Errorf("%w: %s has %d for its %d ranks, and at most %d ranks can share one",
			ErrNoContexts, env.Host(env.Rank()), contexts, neighbors, RanksPerContext)
	}
	return nil
}

// Start begins to take packets, once all ranks have opened their endpoints. During progress,
// onUnexpected is told of each message that no receive matches. It must not call the Endpoint.
func (e *Endpoint) Start(onUnexpected func(Tag)) {
	e.onUnexpected = onUnexpected
	if e.mesh != nil {
		e.mesh.Start(adapter{e})
	}
}

// Connect returns the address of a rank, which may be this one. The connection is made when a packet
// first goes there, and the job then fails with ErrWrongKey if the rank has another key.
func (e *Endpoint) Connect(rank int) *Peer { return e.peer(rank) }

// checkKey may wait for the launcher, so it runs without the engine's lock.
func (e *Endpoint) checkKey(rank int) error {
	theirs, err := e.env.Get(rank, fingerprintKey)
	if err == nil && !bytes.Equal(theirs, e.config.Key.fingerprint()) {
		return ErrWrongKey
	}
	return err
}

// Arm reports whether progress can wait until the engine is woken. If a delayed packet is all there
// is to wait for, it sees to that wake-up.
func (e *Endpoint) Arm() (idle bool) {
	return e.completed.first == nil && e.inbox.first == nil && e.delays.arm(e.engine)
}

// Close ends all goroutines and connections. The engine must have stopped.
func (e *Endpoint) Close() {
	e.delays.stop()
	if e.mesh != nil {
		e.mesh.Close()
	}
}
