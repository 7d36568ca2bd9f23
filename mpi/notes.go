package mpi

import (
	"time"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A note is a message from one rank's watchdog to another's. Notes travel on Finalize's communicator, and
// behind all that their sender has sent to that rank before.
type note struct {
	Kind      noteKind
	Departure departure // It goes with departed.
	Send      sendID    // It goes with isReceived and notReceived.
}

type noteKind uint8

const (
	subscribe   noteKind = iota // Tell me when you have called Finalize.
	departed                    // I have, and this is what I will do no more.
	isReceived                  // Has a receive of yours taken this send?
	notReceived                 // None has, and none will.

	startWatching // A call that only releases has waited for long, so report to your parent.
	subtreeStuck  // I am stuck, and so are all ranks below me.
	subtreeMoves  // That holds no longer.
	deadlocked    // All ranks are stuck.
)

// noteTag matches exactly, and no collective has it.
const noteTag = pml.MinCollectiveTag - 1

// notes is a watchdog's end of the exchange.
type notes struct {
	inbox    *job.Request // It is nil until the rank has had a long wait, so that a busy job posts no receive.
	incoming note

	// These keep notes from being taken for the program's activity.
	lastNote    time.Time
	recentNotes uint64
}

// eventsPerNote is more than a note causes, even if it is the first message of a connection.
const eventsPerNote = 16

func (n *notes) count() { n.lastNote, n.recentNotes = time.Now(), n.recentNotes+1 }

func (w *watchdog) send(to int, n note) {
	if w.engine.Err() == nil {
		w.count()
		w.session.finalizeComm.bare.Send(w.engine.NewRequest(), Ptr(&n), to, noteTag, 0)
		w.engine.Wake()
	}
}

func (w *watchdog) listen() {
	if w.inbox != nil || w.engine.Err() != nil {
		return
	}
	w.inbox = w.engine.NewRequest()
	w.inbox.Then(func(err error) error {
		w.count()
		select {
		case w.wake <- struct{}{}:
		default:
		}
		return err
	})
	w.session.finalizeComm.bare.Recv(w.inbox, Ptr(&w.incoming), AnySource, noteTag)
	w.engine.Wake()
}

func (w *watchdog) stopListening() {
	if w.inbox != nil && !w.inbox.Completed() && w.engine.Err() == nil {
		w.session.finalizeComm.bare.Cancel(w.inbox)
	}
}

func (w *watchdog) readNotes() {
	for w.inbox != nil && w.inbox.Completed() {
		status, err := w.engine.Release(w.inbox)
		if w.inbox = nil; err != nil {
			return
		}
		if n := w.incoming; n.Kind < startWatching {
			w.readDepartureNote(status.Source, n)
		} else {
			w.readDeadlockNote(status.Source, n.Kind)
		}
		w.listen()
	}
}
