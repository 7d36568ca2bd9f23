package psm2_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

// A tap is a transport that reaches nobody. It opens an endpoint beside an ordinary job, whose
// barriers then keep the ranks in step without any progress of the library.
type tap struct {
	*psm2.Endpoint
	env job.Env
}

// A rank is a process, so it has one of each.
var (
	configure func(rank int, c *psm2.Config)
	tapped    tap
)

func init() {
	btl.Register(btl.Component{Name: "tap", Priority: 1, Help: "for tests", Open: func(env job.Env, _ *mca.Params) (btl.Module, error) {
		config := psm2.Config{Key: psm2.DeriveKey(env.Secret()), SizeLimit: psm2.SizeLimit, HardwareContexts: 1}
		if configure != nil {
			configure(env.Rank(), &config)
		}
		endpoint, err := psm2.Open(env, config)
		tapped = tap{endpoint, env}
		return tapped, err
	}})
}

func (t tap) Start(btl.Sink) error {
	t.Endpoint.Start(func(psm2.Tag) {})
	return nil
}

func (tap) Connect(int) (btl.Endpoint, btl.Limits, bool) { return nil, btl.Limits{}, false }

func (t tap) Close() error {
	t.Endpoint.Close()
	return nil
}

// A side is one of two processes. It holds the engine's lock, except while it waits.
type side struct {
	*require.Assertions
	*psm2.Endpoint
	world *mpi.Comm
	peer  *psm2.Peer
}

// inProcesses runs body with the engine's lock held.
func inProcesses(t *testing.T, change func(int, *psm2.Config), body func(side), opts ...mpi.Option) {
	configure = change
	testfabric.RunProcs(t, 2, func(t *testing.T, world *mpi.Comm) {
		tapped.env.Engine().Lock()
		defer tapped.env.Engine().Unlock()
		body(side{Assertions: require.New(t), Endpoint: tapped.Endpoint, world: world})
	}, append(opts, mpi.WithParam("pml", "ob1"))...)
}

func between(t *testing.T, sender, receiver func(side), opts ...mpi.Option) {
	betweenWith(t, nil, sender, receiver, opts...)
}

func betweenWith(t *testing.T, change func(int, *psm2.Config), sender, receiver func(side), opts ...mpi.Option) {
	inProcesses(t, change, func(s side) {
		s.peer = s.Connect(1 - s.world.Rank())
		[]func(side){sender, receiver}[s.world.Rank()](s)
	}, opts...)
}

func unlocked(f func()) {
	tapped.env.Engine().Unlock()
	defer tapped.env.Engine().Lock()
	f()
}

func (s side) barrier() { unlocked(func() { s.NoError(s.world.Barrier()) }) }

// until polls the engine, which moves packets but makes no progress in the library.
func (s side) until(done func() bool) {
	for !done() {
		s.NoError(tapped.env.Engine().Err())
		unlocked(func() { _, _, _ = s.world.Iprobe(0, 0) })
	}
}

func payload(tag uint32, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(tag)}).Read(data)
	return data
}

var allBits = psm2.Tag{math.MaxUint32, math.MaxUint32, math.MaxUint32}

func exactly(tag uint32) psm2.Match { return psm2.Match{Tag: psm2.Tag{tag}, Selector: allBits} }

func (s side) started(r *psm2.Request, err error) *psm2.Request {
	s.NoError(err)
	return r
}

func (s side) send(tag uint32, size int, flags psm2.Flags) *psm2.Request {
	return s.started(s.Isend(s.peer, flags, psm2.Tag{tag}, payload(tag, size), nil))
}

func (s side) recv(m psm2.Match, room int) *psm2.Request {
	data := make([]byte, room)
	return s.started(s.Irecv(m, data, data))
}

func (s side) wait(requests ...*psm2.Request) (last psm2.Status) {
	for _, r := range requests {
		var err error
		last, err = s.Wait(r)
		s.NoError(err)
	}
	return last
}

// gets waits for a receive, and checks what it has delivered.
func (s side) gets(r *psm2.Request, tag uint32, delivered int) psm2.Status {
	status := s.wait(r)
	s.Equal(tag, status.Tag[0])
	s.Equal(payload(tag, delivered), status.Context.([]byte)[:status.Delivered])
	return status
}

func (s side) pending(r *psm2.Request) {
	_, err := s.Test(r)
	s.ErrorIs(err, psm2.ErrIncomplete)
}

// catchUp returns when each side has acted on all that the other has sent before its own call.
func (s side) catchUp() {
	const aside = 1000
	for range 2 { // The second round follows any answers to the first.
		s.wait(s.recv(exactly(aside), 0), s.send(aside, 0, 0))
	}
}
