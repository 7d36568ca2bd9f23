package credit

// This file holds the receiver's decisions: who gets how much.

// available returns the most that the peer can be granted.
func (a *Account) available() int {
	return max(a.base-a.outstanding, 0) + max(a.ledger.free, 0)
}

// review fills up a window that is half empty.
func (a *Account) review() {
	a.updateLoan()
	if a.window == 0 || a.outstanding >= a.window/2 {
		return
	}
	if l := a.ledger; l.free > l.pool/2 {
		a.widen(0)
	}
	if amount := a.window - a.outstanding; amount <= a.available() {
		a.grant(Grant, amount)
		return
	}
	a.window = a.base // The pool is needed for messages.
	a.review()
}

// widen doubles the window, and has it hold at least that much.
func (a *Account) widen(least int) {
	if l := a.ledger; l.recalls == 0 {
		a.window = min(2*max(a.window, least), l.maxWindow)
	}
}

func (a *Account) grant(s Signal, amount int) {
	a.outstanding += amount
	a.updateLoan()
	if a.loan > 0 && !a.borrower {
		a.borrower = true
		a.ledger.borrowers = append(a.ledger.borrowers, a)
	}
	a.peer.Signal(s, amount)
}

func (a *Account) asked(need int) {
	l := a.ledger
	a.need = need
	if need > a.available() {
		l.recall()
		if l.recalls > 0 {
			l.askers = append(l.askers, a)
			return
		}
	}
	a.answer(1)
}

// answer grants the need and a window, but leaves most of the pool if that is short or others wait.
func (a *Account) answer(askers int) {
	need, spare := a.need, a.available()-a.need
	a.need = 0
	switch {
	case spare < 0:
		a.peer.Signal(Refuse, 0)
	case a.ledger.recalls > 0:
		a.grant(Answer, need)
	default:
		a.widen(need)
		a.grant(Answer, need+min(a.window, spare/(2*askers)))
	}
}

// recall starts a round of recalls, unless one is under way.
func (l *Ledger) recall() {
	if l.recalls > 0 {
		return
	}
	l.recalls = len(l.borrowers)
	for _, a := range l.borrowers {
		a.borrower, a.recalled, a.window = false, true, a.base
		a.updateLoan()
		a.peer.Signal(Recall, 0)
	}
	l.borrowers = l.borrowers[:0]
}

func (a *Account) returned(amount int) {
	l := a.ledger
	a.recalled = false
	a.Release(amount)
	if l.recalls--; l.recalls > 0 {
		return
	}
	for i, asker := range l.askers {
		asker.answer(len(l.askers) - i)
	}
	l.askers = l.askers[:0]
}
