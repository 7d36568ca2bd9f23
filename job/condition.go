package job

import (
	"context"
	"slices"
)

// A Condition is something to wait for that no component completes, such as a flag in shared memory.
type Condition interface {
	// Holds is called with the lock held, by whichever goroutine polls, until it is true.
	Holds() bool
}

type condition struct {
	Condition
	request *Request
}

// Until waits for c to hold, for ctx to end or for the engine to stop. It needs the lock, and lets
// go of it meanwhile.
//
// The engine checks c after each poll and after arming its sources. So whoever makes c true must
// either be a Source of this engine, or wake the engine if a Source or a function given to OnArm has asked for that.
func (e *Engine) Until(ctx context.Context, c Condition) error {
	if e.err != nil || c.Holds() {
		return e.err
	}
	r := e.NewRequest()
	e.conditions = append(e.conditions, condition{c, r})
	e.AwaitContext(ctx, r, withdrawCondition)
	_, err := e.Wait(r)
	return err
}

func withdrawCondition(r *Request) {
	r.engine.dropCondition(r)
	r.Complete(r.ctx.Err())
}

func (e *Engine) dropCondition(r *Request) {
	e.conditions = slices.DeleteFunc(e.conditions, func(c condition) bool { return c.request == r })
}

func (e *Engine) checkConditions() (met int) {
	for i := 0; i < len(e.conditions) && e.err == nil; {
		if c := e.conditions[i]; c.Holds() {
			e.conditions = slices.Delete(e.conditions, i, i+1)
			c.request.Complete(nil)
			met++
		} else {
			i++
		}
	}
	return met
}
