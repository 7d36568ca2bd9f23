package jobenv_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

const victim = 2

var errKilled = errors.New("killed")

// onEachTransport starts three ranks that have talked to each other.
func onEachTransport(t *testing.T, settings string, test func(*testing.T, []*rank)) {
	for _, transport := range []string{"btl=self", "btl=vader", "btl=tcp", "btl=tcp btl_tcp_encrypt=always"} {
		t.Run(transport, func(t *testing.T) {
			ranks := startWorld(t, 3, transport+" "+settings)
			exchange(t, ranks)
			test(t, ranks)
		})
	}
}

// freeze makes a rank silent, and leaves its connections open.
func (r *rank) freeze() { r.Stop() }

// kill ends the victim, and tells the others as a launcher would.
func kill(ranks []*rank) {
	ranks[victim].die()
	for _, r := range ranks[:victim] {
		r.locked(func() { r.Fail(victim, errKilled) })
	}
}

func TestADeathStopsTheEngineByDefault(t *testing.T) {
	r := startWorld(t, 3, "")[0]
	r.Survive(nil)
	request := r.recv(datatype.Buffer{}, 1, 0)
	r.locked(func() { r.Fail(victim, errKilled) })
	require.EqualError(t, r.wait(request), "peer lost: rank 2 on "+r.Host(victim)+": killed")
}

func TestARankDoesNotOutliveItsOwnFault(t *testing.T) {
	r := startWorld(t, 1, "")[0]
	r.locked(func() {
		r.Fail(0, errKilled)
		require.ErrorIs(t, r.Engine().Err(), errKilled)
	})
}

func TestWhatNeedsADeadPeerFails(t *testing.T) {
	onEachTransport(t, "pml_base_unexpected_limit=1m", func(t *testing.T, ranks []*rank) {
		r, short := ranks[0], datatype.Slice(make([]byte, 1000))
		long := func() datatype.Buffer { return datatype.Slice(make([]byte, 1<<20)) }
		watch := func(from, tag int) *job.Request {
			return r.begin(func(request *job.Request) { r.context.(pml.Watcher).Watch(request, from, tag) })
		}
		arrived := watch(victim, 2)
		ranks[victim].send(long(), 0, 0)
		ranks[victim].send(long(), 0, 1)
		ranks[victim].send(long(), 0, 2)
		require.NoError(t, r.wait(arrived))
		ranks[victim].freeze()

		doomed := map[string]*job.Request{
			"matched receive":   r.recv(long(), pml.AnySource, 1),
			"first receive":     r.recv(short, victim, 3),
			"another receive":   r.recv(short, victim, 4),
			"probe":             watch(victim, 5),
			"rendezvous":        r.send(long(), victim, 6),
			"send, past credit": nil,
		}
		for range 1000 {
			doomed["send, past credit"] = r.send(short, victim, 7)
		}
		spared := []*job.Request{r.recv(short, pml.AnySource, 8), r.recv(short, 1, 9), watch(pml.AnySource, 10)}
		kill(ranks)
		for what, request := range doomed {
			require.ErrorIs(t, r.wait(request), job.ErrPeerLost, what)
		}
		for what, request := range map[string]*job.Request{
			"receive of its RTS": r.recv(long(), pml.AnySource, 2), "receive": r.recv(short, victim, 3),
			"probe": watch(victim, 5), "send": r.send(short, victim, 6),
		} {
			r.locked(func() { require.True(t, request.Completed(), "a later %s fails at once", what) })
			require.ErrorIs(t, r.wait(request), job.ErrPeerLost, what)
		}
		tooShort := r.recv(short, victim, 0)
		r.locked(func() { require.Equal(t, short.Size(), tooShort.Bytes, "a Status never exceeds its buffer") })

		for i, request := range spared {
			ranks[1].send(datatype.Slice([]byte{1}), 0, 8+i)
			require.NoError(t, r.wait(request))
		}
		exchange(t, ranks[:victim])
	})
}

func TestWhatADeadPeerHasSentIsReceived(t *testing.T) {
	onEachTransport(t, "", func(t *testing.T, ranks []*rank) {
		const messages = 100 // One poll of vader takes fewer.
		r, got := ranks[0], make([]byte, messages+1)
		first := r.recv(datatype.Slice(got[:1]), victim, 0)
		r.locked(func() { // The rank does not poll meanwhile.
			for i := range messages {
				require.NoError(t, ranks[victim].wait(ranks[victim].send(datatype.Slice([]byte{byte(i)}), 0, 0)))
			}
			ranks[victim].freeze()
			r.layer.(pml.Survivor).Disconnect(job.Loss{Process: victim, Err: job.ErrPeerLost})
		})
		require.NoError(t, r.wait(first))
		for i := 1; i < messages; i++ {
			require.NoError(t, r.wait(r.recv(datatype.Slice(got[i:][:1]), victim, 0)))
		}
		require.Equal(t, pattern(0, messages), got[:messages])
		require.ErrorIs(t, r.wait(r.recv(datatype.Slice(got), victim, 0)), job.ErrPeerLost)
	})
}

// A peer that breaks the protocol counts as dead, and may yet go on sending.
func TestNothingArrivesFromALostPeer(t *testing.T) {
	for _, transport := range []string{"btl=self", "btl=vader"} { // These have a frame as soon as it is sent.
		ranks := startWorld(t, 3, transport)
		r := ranks[0]
		r.locked(func() { r.Fail(victim, errKilled) })
		require.ErrorIs(t, r.wait(r.recv(datatype.Buffer{}, victim, 0)), errKilled)
		require.NoError(t, ranks[victim].wait(ranks[victim].send(datatype.Buffer{}, 0, 0)))
		r.locked(func() {
			r.Engine().Poll()
			require.False(t, r.context.Probe(new(job.Request), victim, 0, false), transport)
		})
	}
}

type noCollectives struct{}

func (noCollectives) Counts() (called, ended uint64) { return 0, 0 }

func TestRevocationsArriveAfterANoticeThatWasCutOff(t *testing.T) {
	ranks := startWorld(t, 3, "pml_base_unexpected_limit=0") // Each notice is a rendezvous.
	states, revoked := make([]*revoke.State, len(ranks)), make(chan struct{})
	for i, r := range ranks {
		r.locked(func() {
			notifier := revoke.NewNotifier(r.Driver(), nil)
			states[i] = notifier.Add(r.context)
			states[i].Bind(i, r.members, slices.Repeat([]uint32{r.context.ID()}, len(ranks)), noCollectives{})
			notifier.Listen(states[i])
		})
	}
	ranks[0].locked(func() { // The rank answers the RTS only after the death.
		states[0].OnRevoke = func() { close(revoked) }
		ranks[victim].locked(func() { states[victim].Suspect(0, 1, "Bcast", job.ErrMismatch) })
		ranks[victim].freeze()
	})
	kill(ranks)
	ranks[1].locked(func() { states[1].Revoke(revoke.Now, "Bcast", job.ErrPeerLost) })
	select {
	case <-revoked:
	case <-ranks[0].Engine().Context().Done():
		t.Fatal("the revocation has not arrived")
	}
}

// A countdown stops its engine after so many polls.
type countdown struct {
	engine *job.Engine
	polls  int
}

func (*countdown) Arm() (fd int, idle bool) { return -1, false }

func (c *countdown) Poll() int {
	if c.polls--; c.polls == 0 {
		c.engine.Stop(errKilled)
	}
	return 0
}

func TestADeathInMidTransfer(t *testing.T) {
	want := pattern(1, 8<<20)
	for _, polls := range []int{2, 8, 30} {
		t.Run(fmt.Sprint(polls), func(t *testing.T) {
			onEachTransport(t, "", func(t *testing.T, ranks []*rank) {
				r, v, got := ranks[0], ranks[victim], make([]byte, len(want))
				v.recv(datatype.Slice(make([]byte, len(want))), 0, 0)
				received := r.recv(datatype.Slice(got), victim, 0)
				var sent *job.Request
				v.begin(func(request *job.Request) {
					sent = r.send(datatype.Slice(want), victim, 0)
					v.context.Send(request, datatype.Slice(want), 0, 0, 0)
					v.Engine().Register(&countdown{v.Engine(), polls})
				})
				<-v.Engine().Context().Done()
				kill(ranks)
				if err := r.wait(sent); err != nil {
					require.ErrorIs(t, err, job.ErrPeerLost)
				}
				if err := r.wait(received); err != nil {
					require.ErrorIs(t, err, job.ErrPeerLost)
				} else {
					require.Equal(t, want, got)
				}
				exchange(t, ranks[:victim])
			})
		})
	}
}

func TestOneSidedOperationsOnADeadPeerFail(t *testing.T) {
	onEachTransport(t, "", func(t *testing.T, ranks []*rank) {
		w, there := newWindows(t, ranks, false)[0], osc.Place{Rank: victim}
		for _, r := range ranks {
			r.members = r.members[:victim]
		}
		withoutVictim := newWindows(t, ranks[:victim], false)[0]
		ranks[victim].freeze()
		operations := []func() error{
			func() error { return errors.Join(w.Get(datatype.Slice(make([]byte, 8)), there), w.Flush(victim)) },
			func() error { return w.Put(datatype.Slice(make([]byte, windowSize)), there) },
			func() error { return w.Lock(victim, false) },
			func() error {
				_, err := w.Atomic(osc.Atomic{Kind: reflect.Int64, Code: osc.Load}, victim, 0, osc.Now)
				return err
			},
			w.FlushAll,
		}
		results := make(chan error)
		for i, operation := range operations {
			go func() { results <- operation() }()
			ranks[0].awaitBlocked(i + 1)
		}
		kill(ranks)
		for range operations {
			require.ErrorIs(t, <-results, job.ErrPeerLost)
		}
		for _, operation := range operations {
			require.ErrorIs(t, operation(), job.ErrPeerLost)
		}
		putAndGet(t, w, 1)
		require.NoError(t, withoutVictim.FlushAll())
	})
}

func TestADeadOriginHoldsUpNoTarget(t *testing.T) {
	onEachTransport(t, "", func(t *testing.T, ranks []*rank) {
		windows := newWindows(t, ranks, false)
		ranks[1].locked(func() { // The target takes the short Put, and the long one's record, only after the death.
			require.NoError(t, windows[victim].Put(datatype.Slice([]byte{7}), osc.Place{Rank: 1, Offset: windowSize - 1}))
			go windows[victim].Put(datatype.Slice(make([]byte, windowSize/2)), osc.Place{Rank: 1}) //nolint:errcheck // Its rank dies.
			ranks[victim].awaitBlocked(1)
			ranks[victim].freeze()
		})
		kill(ranks)
		putAndGet(t, windows[0], 1)
		require.ErrorIs(t, windows[1].Lock(victim, false), job.ErrPeerLost)
		memory, _ := windows[1].Memory(1)
		require.EqualValues(t, 7, memory[windowSize-1])
	})
}

func TestNobodyWaitsForADeadHoldersLock(t *testing.T) {
	for _, allocate := range []bool{false, true} {
		ranks := startWorld(t, 3, "")
		windows := newWindows(t, ranks, allocate)
		require.NoError(t, windows[victim].Lock(1, false))
		result := make(chan error)
		go func() { result <- windows[0].Lock(1, true) }()
		ranks[0].awaitBlocked(1)
		kill(ranks)
		require.ErrorIs(t, <-result, job.ErrPeerLost)
		require.ErrorIs(t, windows[1].Lock(1, true), job.ErrPeerLost)
		require.NoError(t, windows[0].Lock(1, false), "a lock that can be had is still granted")
	}
}

func TestNobodyWaitsForADeadOwnersSegment(t *testing.T) {
	ranks := startWorld(t, 3, "")
	kill(ranks)
	_, err := ranks[0].Segment([]int{victim, 0}, "never made", 1)
	require.ErrorIs(t, err, errKilled)
}
