package credit

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// A model is one receiver and its senders, whose messages and signals arrive when the test says.
type model struct {
	t       *testing.T
	ledger  *Ledger
	senders []*sender
	signals int
}

type sender struct {
	*model
	account, atReceiver Account
	up, down            []func() // These are on their way to the receiver, and back.

	waiting []int // These costs wait for credit.
	kept    []int // The receiver keeps these.
	refused int
}

type receiverEnd struct{ *sender }

// newModel has a third of its senders outside the world.
func newModel(t *testing.T, limit, senders int) *model {
	ranks := senders - senders/3
	m := &model{t: t, ledger: NewLedger(limit, ranks)}
	for rank := range senders {
		s := &sender{model: m}
		NewLedger(limit, ranks).Open(&s.account, s, rank)
		m.ledger.Open(&s.atReceiver, receiverEnd{s}, rank)
		m.senders = append(m.senders, s)
	}
	return m
}

func (s *sender) Signal(signal Signal, amount int) {
	s.signals++
	s.up = append(s.up, func() { require.True(s.t, s.atReceiver.Handle(signal, amount)) })
}

func (r receiverEnd) Signal(signal Signal, amount int) {
	r.signals++
	r.down = append(r.down, func() { require.True(r.t, r.account.Handle(signal, amount)) })
}

func (receiverEnd) Resume(bool) {}

func (s *sender) Resume(refused bool) {
	for ; len(s.waiting) > 0; s.waiting = s.waiting[1:] {
		switch cost := s.waiting[0]; {
		case s.account.Covers(cost):
			s.account.Spend(cost)
			s.up = append(s.up, func() { s.kept = append(s.kept, cost) })
		case refused:
			s.refused++
		default:
			s.account.Ask(cost)
			return
		}
	}
}

func (s *sender) send(cost int) {
	s.waiting = append(s.waiting, cost)
	s.Resume(false)
}

func (s *sender) receive(count int) {
	for ; count > 0 && len(s.kept) > 0; count-- {
		s.atReceiver.Release(s.kept[0])
		s.kept = s.kept[1:]
	}
}

func arrive(queue *[]func()) bool {
	if len(*queue) == 0 {
		return false
	}
	first := (*queue)[0]
	*queue = (*queue)[1:]
	first()
	return true
}

func (m *model) deliverAll() {
	for busy := true; busy; {
		busy = false
		for _, s := range m.senders {
			for arrive(&s.up) || arrive(&s.down) {
				busy = true
			}
		}
	}
}

func (m *model) kept() (bytes int) {
	for _, s := range m.senders {
		for _, cost := range s.kept {
			bytes += cost
		}
	}
	return bytes
}

// After any traffic, in any order of arrival, no send is left waiting and the pool is whole again.
func TestLimitHoldsAndCreditComesBack(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		limit := []int{0, 500, 20_000, 300_000}[seed%4]
		m := newModel(t, limit, 1+random.IntN(60))
		for range 5000 {
			switch s := m.senders[random.IntN(len(m.senders))]; random.IntN(10) {
			case 0, 1, 2:
				s.send(1 + random.IntN(1000))
			case 3:
				s.receive(random.IntN(1 + int(seed%7)))
			case 4, 5:
				arrive(&s.down)
			default:
				arrive(&s.up)
			}
			if kept := m.kept(); kept > limit {
				t.Fatalf("seed %d: %d bytes are kept under a limit of %d", seed, kept, limit)
			}
		}
		if last := len(m.senders) - 1; last > 0 && seed%3 == 0 { // A sender dies, perhaps owing a Return.
			dead := m.senders[last]
			m.senders = m.senders[:last]
			dead.atReceiver.Close()
			dead.receive(len(dead.kept))
		}
		m.deliverAll()
		for _, s := range m.senders {
			require.Empty(t, s.waiting, "seed %d", seed)
			s.receive(len(s.kept))
		}
		m.deliverAll()

		lone := m.senders[0]
		for lone.refused = 0; lone.refused == 0; m.deliverAll() {
			lone.send(100)
		}
		require.InDelta(t, limit*15/16, m.kept(), float64(limit/16+100), "seed %d", seed)
	}
}

func TestSteadyTrafficNeedsFewSignals(t *testing.T) {
	for _, ranks := range []int{2, 1000, 100_000} {
		m := newModel(t, 256<<20, 1)
		s := m.senders[0]
		NewLedger(256<<20, ranks).Open(&s.account, s, 0)
		NewLedger(256<<20, ranks).Open(&s.atReceiver, receiverEnd{s}, 0)
		for range 100_000 {
			s.send(400)
			m.deliverAll()
			s.receive(1)
		}
		require.Zero(t, s.refused)
		require.Less(t, m.signals, 30, "%d ranks", ranks)
	}
}
