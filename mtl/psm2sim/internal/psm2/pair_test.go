package psm2_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl/psm2sim/internal/psm2"
)

// A side is one of two ranks, with an endpoint and no layer above that. It holds the engine's lock, except while it waits.
type side struct {
	*require.Assertions
	*psm2.Endpoint
	rank *harness.Rank
	peer *psm2.Peer
}

func between(t *testing.T, sender, receiver func(side), settings ...mca.Setting) {
	betweenWith(t, func(*psm2.Config) {}, sender, receiver, settings...)
}

func betweenWith(t *testing.T, change func(*psm2.Config), sender, receiver func(side), settings ...mca.Setting) {
	j := harness.NewJob(2, t.Output())
	j.Settings = settings
	require.NoError(t, j.Run(func(j *harness.Job) {
		j.Each(func(r *harness.Rank) {
			env, err := jobenv.Join(r.Member, r.Params)
			r.Must(err)
			r.Env, r.Engine = env, env.Driver()
			config := psm2.Config{Key: psm2.DeriveKey(env.Secret()), SizeLimit: psm2.SizeLimit, HardwareContexts: 1}
			change(&config)
			e, err := psm2.Open(env, config)
			r.Must(err)
			defer e.Close()
			r.Must(env.Exchange(nil))
			r.Start(func() error { e.Start(func(psm2.Tag) {}); return nil })
			r.Locked(func() { []func(side){sender, receiver}[r.ID](side{require.New(r), e, r, e.Connect(1 - r.ID)}) })
			r.Barrier()
			r.Stop()
			r.Barrier() // No engine is left to see an endpoint hang up.
		})
	}))
}

// barrier keeps the ranks in step. The engine moves packets meanwhile, which makes no progress in the library.
func (s side) barrier() {
	s.rank.Engine.Unlock()
	defer s.rank.Engine.Lock()
	s.rank.Barrier()
}

// awaitMessage returns once a message waits for progress.
func (s side) awaitMessage() {
	s.rank.Engine.Unlock()
	defer s.rank.Engine.Lock()
	s.rank.Await(func() (arrived bool) {
		s.rank.Locked(func() { arrived = s.Arrived() })
		return arrived
	}, "no message arrives")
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
