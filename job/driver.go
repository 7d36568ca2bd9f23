package job

import (
	"context"
	"fmt"
)

// A Driver is an Engine as its owner sees it: the part of Starling that starts and closes it, serves the
// program's calls and reports hangs. Components get only the Engine, from their Env.
type Driver struct{ Engine }

// NewDriver returns the driver of an engine that is not yet running.
func NewDriver(oversubscription Oversubscription) *Driver {
	d := &Driver{Engine{oversubscription: oversubscription, signalled: map[*Request]doneSite{}}}
	d.ctx, d.cancel = context.WithCancelCause(context.Background())
	d.background.wake = make(chan struct{}, 1)
	return d
}

// Start begins polling in the background.
func (d *Driver) Start() {
	d.background.exited = make(chan struct{})
	go d.runBackground()
}

// Close stops the engine with ErrClosed, unless it has stopped already, and waits for its
// goroutines. It takes the lock itself.
func (d *Driver) Close() {
	d.Lock()
	d.Stop(fmt.Errorf("%w: Finalize has been called; make it the last MPI call", ErrClosed))
	d.Unlock()
	d.background.takeOver() // This ends occupySpareP.
	if d.background.exited != nil {
		<-d.background.exited
	}
}
