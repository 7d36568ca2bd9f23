package job

// A PerProcess holds a value for each process, and grows as the table of [Env] does. Its zero value is empty.
type PerProcess[T any] []T

// Get returns what has been set for a process, or the zero value.
func (t PerProcess[T]) Get(process int) (value T) {
	if uint(process) < uint(len(t)) {
		return t[process]
	}
	return
}

// Set stores the value of a process.
func (t *PerProcess[T]) Set(process int, value T) {
	*t = append(*t, make([]T, max(process+1-len(*t), 0))...)
	(*t)[process] = value
}

// A Loss is the death of a process, which the job has outlived.
type Loss struct {
	Process int   // It is an index into the table of Env.
	Err     error // It wraps ErrPeerLost.
}

// Losses returns the deaths so far, oldest first. A Source that depends on peers looks at their number in
// its Poll, which always follows a new one. It needs the lock.
func (e *Engine) Losses() []Loss { return e.losses }

// Lost returns why a process is gone, or nil. Once it is, all its messages that will ever arrive have done so.
// A Condition that waits for a process must also hold when that is lost. It needs the lock.
func (e *Engine) Lost(process int) error {
	for _, loss := range e.losses {
		if loss.Process == process {
			return loss.Err
		}
	}
	return nil
}

// Lose has the next poll call disconnect, and then record the loss, unless the process is lost by then. A death
// may be noticed in the middle of a delivery, where no component could act on it. Lose needs the lock.
func (d *Driver) Lose(loss Loss, disconnect func(Loss)) {
	d.Register(&pendingLoss{loss, &d.Engine, disconnect})
	d.Wake() // The death may have been noticed in Arm.
}

// A pendingLoss is a Source that is polled once.
type pendingLoss struct {
	Loss
	engine     *Engine
	disconnect func(Loss)
}

func (p *pendingLoss) Poll() (events int) {
	p.engine.Unregister(p)
	if p.engine.Lost(p.Process) == nil {
		p.disconnect(p.Loss)
		p.engine.losses = append(p.engine.losses, p.Loss)
	}
	return 1
}

func (*pendingLoss) Arm() (fd int, idle bool) { return -1, false }
