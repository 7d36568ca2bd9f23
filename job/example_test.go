package job_test

import (
	"fmt"

	"github.com/starling-mpi/starling/job"
)

// A countdown is a Source that completes a request after some polls, as a transport does when the
// last part of a message has come.
type countdown struct {
	polls   int
	request *job.Request
}

func (c *countdown) Poll() (events int) {
	if c.polls == 0 {
		return 0
	}
	if c.polls--; c.polls == 0 {
		c.request.Bytes = 64
		c.request.Complete(nil)
	}
	return 1
}

// Arm lets the engine sleep only when there is nothing left to do.
func (c *countdown) Arm() (fd int, idle bool) { return -1, c.polls == 0 }

// Whoever waits for a request polls the Sources. A component has its Engine from Env.Engine.
func ExampleEngine() {
	engine := job.NewDriver(job.Alone)
	engine.Start()
	defer engine.Close()

	engine.Lock()
	defer engine.Unlock()
	request := engine.NewRequest()
	engine.Register(&countdown{polls: 3, request: request})
	status, err := engine.Wait(request)
	fmt.Println(status.Bytes, err)
	// Output: 64 <nil>
}
