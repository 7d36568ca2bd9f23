package core

import (
	"time"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A controlMsg goes from one rank's watchdog to another's. It travels on Finalize's communicator, behind all that
// its sender has sent to that rank before.
type controlMsg struct {
	Kind  controlKind
	Flags finalizeFlags // It goes with inFinalize.
	Send  sendID        // It goes with isReceived and notReceived.
}

type controlKind uint8

const (
	subscribe   controlKind = iota // Tell me when you have called Finalize.
	inFinalize                     // I have, and this is what I will do no more.
	isReceived                     // Has a receive of yours taken this send?
	notReceived                    // None has, and none will.

	startWatching // A call that only releases has waited for long, so report to your parent.
	subtreeStuck  // I am stuck, and so are all ranks below me.
	subtreeMoves  // That holds no longer.
	deadlocked    // All ranks are stuck.
)

// controlTag matches exactly, and no collective has it.
const controlTag = pml.MinCollectiveTag - 1

// A controlChannel is a watchdog's end of the exchange.
type controlChannel struct {
	inbox    *job.Request // It is nil until the rank has had a long wait, so that a busy job posts no receive.
	incoming controlMsg

	// These keep control messages from being taken for the program's activity.
	lastControl    time.Time
	recentControls uint64
}

// eventsPerControl is more than a control message causes, even if it is the first message of a connection.
const eventsPerControl = 16

func (n *controlChannel) count() { n.lastControl, n.recentControls = time.Now(), n.recentControls+1 }

func (w *watchdog) send(to int, n controlMsg) {
	if w.engine.Err() == nil {
		w.count()
		w.session.finalizeComm.unwrapped.Send(w.engine.NewRequest(), datatype.Ptr(&n), to, controlTag, 0)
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
	w.session.finalizeComm.unwrapped.Recv(w.inbox, datatype.Ptr(&w.incoming), AnySource, controlTag)
	w.engine.Wake()
}

func (w *watchdog) stopListening() {
	if w.inbox != nil && !w.inbox.Completed() && w.engine.Err() == nil {
		w.session.finalizeComm.unwrapped.Cancel(w.inbox)
	}
}

func (w *watchdog) readControls() {
	for w.inbox != nil && w.inbox.Completed() {
		status, err := w.engine.Release(w.inbox)
		if w.inbox = nil; err != nil {
			return
		}
		if n := w.incoming; n.Kind < startWatching {
			w.handleFinalizeMsg(status.Source, n)
		} else {
			w.handleDeadlockMsg(status.Source, n.Kind)
		}
		w.listen()
	}
}
