// Package credit bounds the memory that a rank's unexpected messages take.
//
// A receiver cannot refuse a message, as the one that it waits for may be behind it. So a sender
// spends credit on each message that the receiver may have to keep, and the receiver releases that
// credit when the message has been received or dropped.
//
// An eighth of the limit is split among the ranks of the world as their base credit, which they have
// without asking. The rest is a pool, which is all that other processes draw on. A receiver keeps each
// sender supplied with a window of credit, which grows from the pool while it is used:
//
//	sender                              receiver
//	                      <-- Grant --  half of the window has been released
//	has too little        --- Ask --->
//	                      <-- Answer -  with more credit, if the pool has it
//	                      <-- Refuse -  otherwise; the sends that have waited become synchronous
//	keeps its base        <-- Recall -  the pool is short, and this sender may have credit to spare
//	                      -- Return -->
//
// A receiver refuses only after a round of recalls, so a send becomes synchronous only when the
// memory is really taken. No signal waits for a receive, so a legal program never deadlocks.
package credit

import (
	"math"
	"slices"

	"github.com/starling-mpi/starling/mca"
)

// Limit is the parameter that all layers obey.
var Limit = mca.Size("pml_base_unexpected_limit", 256<<20,
	"a rank's memory for messages that arrive before their receive; past it, senders wait for receives, and with 0 they always do").
	Alias("pml_ob1_unexpected_limit")

// A Signal is a message about credit. Each has an amount of bytes.
type Signal uint8

// The signals, as the package's comment shows them.
const (
	Grant Signal = iota + 1
	Ask
	Answer
	Refuse
	Recall
	Return
	// Overdraft announces messages for which there is no credit, and which will yet be released.
	Overdraft
)

// A Peer is a layer's link to the other side of an Account.
type Peer interface {
	// Signal has the other side's Handle called, in order and without waiting for credit.
	Signal(s Signal, amount int)
	// Resume goes on with the sends that wait for credit. If refused, those that are not covered
	// leave as synchronous ones.
	Resume(refused bool)
}

// A Ledger is a rank's limit. The engine's lock guards it and its Accounts.
type Ledger struct {
	ranks, base, maxWindow int
	pool, free             int // Overdrafts can make free negative.

	borrowers []*Account // These may hold unspent credit from the pool.
	recalls   int        // This many recalls have no Return yet.
	askers    []*Account // These wait for the recalls.
}

// NewLedger returns the Ledger of one of the ranks of a world.
func NewLedger(limit, ranks int) *Ledger {
	l := &Ledger{ranks: ranks, maxWindow: limit / 32}
	l.base = min(limit/8/ranks, l.maxWindow)
	l.pool = limit - ranks*l.base
	l.free = l.pool
	return l
}

// An Account is the credit between this rank and one peer, in both directions.
type Account struct {
	// These serve this rank as the sender.
	balance int
	asking  bool

	// These serve this rank as the receiver.
	outstanding int // This much is granted and not released: unspent, on its way, or kept here.
	reviewBelow int // The window is reviewed when outstanding falls below this.
	window      int
	loan        int // This much of outstanding is from the pool.
	need        int // An Ask for this much has no answer yet.
	borrower    bool
	recalled    bool

	base   int
	ledger *Ledger
	peer   Peer
}

// Open prepares the Account of a process, which must not be copied afterwards.
func (l *Ledger) Open(a *Account, peer Peer, process int) {
	*a = Account{ledger: l, peer: peer}
	if process < l.ranks {
		a.base, a.balance, a.outstanding, a.window = l.base, l.base, l.base, l.base
	}
	a.updateLoan()
}

// Close takes back the credit of a peer that has died. Its messages that are still kept count no longer,
// but may be released as before.
func (a *Account) Close() {
	l, isClosed := a.ledger, func(other *Account) bool { return other == a }
	l.borrowers, l.askers = slices.DeleteFunc(l.borrowers, isClosed), slices.DeleteFunc(l.askers, isClosed)
	a.outstanding, a.window = 0, 0
	a.updateLoan()
	if a.recalled {
		a.returned(0)
	}
}

// Covers reports whether this rank may Spend that much.
func (a *Account) Covers(cost int) bool { return cost <= a.balance }

// Spend pays for a message.
func (a *Account) Spend(cost int) { a.balance -= cost }

// Ask asks for a message's whole cost, as a Recall may take the balance meanwhile. It does nothing if
// an answer is due anyway. Peer.Resume follows.
func (a *Account) Ask(cost int) {
	if !a.asking {
		a.asking = true
		a.peer.Signal(Ask, cost)
	}
}

// Release notes that a message from the peer takes no memory any more.
func (a *Account) Release(cost int) {
	if a.outstanding -= cost; a.outstanding < a.reviewBelow {
		a.review()
	}
}

// Handle acts on a signal from the peer, and reports whether it made sense.
func (a *Account) Handle(s Signal, amount int) bool {
	switch {
	case amount < 0:
		return false
	case s == Grant, a.asking && (s == Answer || s == Refuse):
		a.balance += amount
		a.asking = a.asking && s == Grant
		a.peer.Resume(s == Refuse)
	case s == Recall:
		spare := max(a.balance-a.base, 0)
		a.balance -= spare
		a.peer.Signal(Return, spare)
	case s == Ask && amount > 0 && a.need == 0:
		a.asked(amount)
	case s == Return && a.recalled:
		a.returned(amount)
	case s == Overdraft:
		a.outstanding += amount
		a.updateLoan()
	default:
		return false
	}
	return true
}

// updateLoan follows a change of outstanding or of the window.
func (a *Account) updateLoan() {
	loan := max(a.outstanding-a.base, 0)
	a.ledger.free -= loan - a.loan
	a.loan, a.reviewBelow = loan, a.window/2
	if loan > 0 {
		a.reviewBelow = math.MaxInt // This keeps the pool up to date.
	}
}
