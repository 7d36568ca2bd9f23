package coll

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/pml"
)

// An operation is the state of one collective that runs, with all the collectives that it is built of. It is
// reused from call to call.
type operation struct {
	name     string // It is what the user called.
	number   uint64 // It is revoke.Now for a call that is outside the communicator's order.
	tag      int
	digester digester
	task     *task // It is nil for a call that has found no other in flight.
	hasTurn  bool  // The call may use the serial contexts.
	polled   bool  // The call must not wait.

	err       error
	abandoned bool // The call is left half done.
	waiting   bool // The call waits in the engine, whose lock guards this.
	awaited   interruptible
	held      []*scratch // The call has borrowed these, and the oldest comes first.
	stage     stage
	afters    []func() // The monitors have returned these.

	root Comm // Calls are dispatched on it. It has the communicator's serial contexts, and concurrent ones of its own.
}

// operationPool spares a short-lived communicator most of its garbage.
var operationPool = sync.Pool{New: func() any { return new(operation) }}

func (q *Queue) newOperation() *operation {
	o := operationPool.Get().(*operation)
	o.digester.ranks = q.serial.Size()
	o.root.operation, o.root.queue, o.root.concurrent = o, q, true
	o.root.rank, o.root.world = q.serial.rank, q.serial.world
	return o
}

// recycle keeps only the room of the slices that every communicator needs, which are empty by now.
func (o *operation) recycle() {
	*o = operation{root: Comm{candidates: o.root.candidates, transfers: o.root.transfers}}
	operationPool.Put(o)
}

// A Monitor is called before each collective of a Queue, in the order of the calls. It may use c as a function given
// to [Queue.RunFunc] may. An error takes the place of the call, and of later monitors, so it must come on all
// ranks alike. after, unless it is nil, follows the call even if that fails. Other calls may start meanwhile.
type Monitor func(c *Comm, call Call) (after func(), err error)

// run is the one place through which every collective passes. It runs f if that is not nil, and else the call.
func (o *operation) run(call *Call, f func(*Comm) error) error {
	q := o.root.queue
	// A revocation takes effect only when the calls before the one that has failed have ended.
	err := q.state.Admit(q.oldest())
	if err != nil {
		return err
	}
	returned := false
	defer func() {
		if !returned { // The panic is recovered only to name it. Raised again before this returns, it keeps its stack.
			o.unwind(recover())
		}
	}()
	o.name, o.tag = call.Name, o.digester.begin(o.number, call)
	if o.hasTurn && q.serial.operation != o {
		q.serial.bind(o)
	}
	dst, packedDst := call.Dst.Bytes()
	src, packedSrc := call.Src.Bytes()
	direct := f == nil && q.shortcut != nil && o.hasTurn && packedDst && packedSrc &&
		(!reduces(call.Kind) || !datatype.Overlap(call.Dst, call.Src) || &dst[0] == &src[0])
	if direct && q.set.watched { // Announce reports these.
		q.serial.kind, q.serial.module = call.Kind, q.alone.root.candidates[0].module
	}
	if !direct || !q.shortcut.TryRun(call.Kind, call.Root, dst, src, call.Kernel) {
		err = o.runGeneral(call, f)
	}
	if !o.root.isClean(0) {
		err = o.finish(err)
	}
	returned = true
	return err
}

// runGeneral runs the monitors, and then f or the call.
func (o *operation) runGeneral(call *Call, f func(*Comm) error) (err error) {
	q := o.root.queue
	if q.monitors != nil {
		defer o.after()
		err = o.before(call)
	}
	if f == nil && !q.serialKinds.has(call.Kind) {
		o.passTurn()
	}
	switch {
	case err != nil:
	case f != nil:
		err = f(&q.serial)
	default:
		err = o.stage.run(&o.root, call)
	}
	if f == nil && o.root.isClean(0) {
		return err
	}
	return o.finish(err)
}

// before gives the monitors a digest that is the same on ranks that disagree about the call.
func (o *operation) before(call *Call) error {
	q := o.root.queue
	defer func(tag int) { o.tag = tag }(o.tag)
	o.tag = pml.CollectiveTag(uint8(o.number), monitorDigest)
	for _, monitor := range q.monitors {
		after, err := monitor(&q.serial, *call)
		if after != nil {
			o.afters = append(o.afters, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *operation) after() {
	for _, after := range o.afters {
		after()
	}
	o.afters = o.afters[:0]
}

// passTurn gives up the serial contexts for the rest of the call.
func (o *operation) passTurn() {
	if o.hasTurn && o.task != nil {
		q := o.root.queue
		q.engine.Lock()
		defer q.engine.Unlock()
		o.task.needsTurn = false
		q.schedule()
	}
	o.hasTurn = false
}

// finish returns when no transfer has a buffer any more. It returns err, or else the error that has been recorded.
func (o *operation) finish(err error) error {
	if o.hasTurn {
		o.root.queue.serial.waitWithSubsets()
	}
	o.root.waitWithSubsets()
	o.root.releaseScratch(0)
	err = cmp.Or(err, o.err)
	o.err, o.abandoned = nil, false
	return err
}

// unwind revokes the communicator for a call that has panicked with a value, or has called runtime.Goexit.
func (o *operation) unwind(value any) {
	q := o.root.queue
	q.engine.Lock()
	o.root.abandon(unwindError(value))
	q.engine.Unlock()
	_ = o.finish(nil)  // The caller has the cause.
	if o.task == nil { // This spares every short collective a second defer.
		q.endAlone()
	}
	if value != nil {
		panic(value)
	}
}

// unwindError says why a call has not returned, given what recover has.
func unwindError(value any) error {
	if value == nil {
		return errors.New("the operation has called runtime.Goexit")
	}
	return fmt.Errorf("panic: %v", value)
}
