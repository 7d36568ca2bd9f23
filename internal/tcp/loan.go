package tcp

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/job"
)

// Within a host, a long body in clear may be lent: the kernel is given its pages, so that the receiver's read is the only
// copy. The body must then stay as it is until it has been read, which the receiver confirms with a receipt. Between
// hosts the wire is the limit, and would stand idle until the receipt had come.
//
// A sender whose engine stops, or whose link fails, gives the body back with no receipt. So a seal, a word that is
// lent too, follows the body, and the sender breaks it first. A receiver that reads it whole has read the body
// before it could change. A lent body is longer than an inbox, so the seal is read by a later system call.

var (
	errBrokenSeal   = errors.New("it has given up a message that was on its way")
	errStrayReceipt = errors.New("it sent a receipt for nothing")
)

// A loan is the state of the lent bodies on one link.
type loan struct {
	seal   [1]atomic.Uint32
	unsent []byte // This rest of the seal follows the body.
	open   bool   // The peer's receipt has yet to come.
	owed   bool   // A receipt waits for the end of this rank's own body.
}

// Lend is Stream, but spares a copy where that pays.
func (l *Link) Lend(body []byte) {
	if !l.mayLend(body) || cork(l.fd, true) != nil {
		l.Stream(body)
		return
	}
	l.loan.seal[0].Store(wholeSeal)
	l.loan.unsent, l.loan.open = cast.Bytes(l.loan.seal[:]), true
	l.stream(body, streamedBit|lentBit)
}

// mayLend refuses where ranks take turns at a core, since the sender would wait for the receiver's turn.
func (l *Link) mayLend(body []byte) bool {
	s := l.source
	return l.tunnel == nil && len(body) > s.buffers.size() && s.env.SharesLoopback(l.peer) &&
		s.engine.Oversubscription() != job.AmongProcesses && s.pipe.works()
}

// breakSeal swaps, since no later store to the body can pass that.
func (o *loan) breakSeal() { o.seal[0].Swap(0) }

func (s *source) breakSeals() {
	for _, l := range s.sockets {
		l.loan.breakSeal()
	}
}

// sendLent is send for the records, the body and the seal. It also reports whether the socket is full.
func (l *Link) sendLent() (n int, full bool, err error) {
	if records := l.out[l.sent:]; len(records) > 0 {
		if n, err = send(l.fd, records, nil); n < len(records) {
			return n, true, err
		}
	}
	lent, full, err := l.source.pipe.send(l.fd, l.body, l.loan.unsent)
	if lent == len(l.body)+len(l.loan.unsent) {
		err = cork(l.fd, false)
	}
	return n + lent, full, err
}

// takeSeal ends a lent body from the peer.
func (l *Link) takeSeal(seal []byte) error {
	if binary.LittleEndian.Uint32(seal) != wholeSeal {
		return errBrokenSeal
	}
	l.loan.owed = true
	l.addReceipt()
	l.scheduleIfNeeded()
	l.source.sink.Landed(l.peer)
	return nil
}

// addReceipt commits the receipt that is owed, unless it would land within a body.
func (l *Link) addReceipt() {
	if !l.loan.owed || l.inBody() {
		return
	}
	if l.out == nil {
		l.out = l.source.buffers.get()
	}
	l.out, l.loan.owed = binary.LittleEndian.AppendUint32(l.out, receipt), false
}

func (l *Link) takeReceipt() error {
	if !l.loan.open || l.inBody() {
		return errStrayReceipt
	}
	l.loan.open = false
	l.scheduleIfNeeded()
	return nil
}
