package btl_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// A loop is the least that a transport can be: it carries frames from a rank to itself. The folder
// examples/unixbtl has one that reaches other processes.
type loop struct {
	env      job.Env
	sink     btl.Sink
	reserved []byte
	queue    [][]byte
}

func (l *loop) Start(sink btl.Sink) error {
	l.sink = sink
	l.env.Engine().Register(l)
	return nil
}

func (l *loop) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	fmt.Println("the loop is asked for rank", peer)
	return l, btl.Limits{MaxFrame: 4096, Eager: 1024}, peer == l.env.Rank()
}

func (l *loop) Close() error { return nil }

func (l *loop) Reserve(n int) []byte {
	l.reserved = make([]byte, n)
	return l.reserved
}

func (l *loop) Commit(bool) { l.queue = append(l.queue, l.reserved) }

// Poll takes the queue first, since the Sink may send from within Deliver.
func (l *loop) Poll() (events int) {
	frames := l.queue
	l.queue = nil
	for _, frame := range frames {
		l.sink.Deliver(l.env.Rank(), frame)
	}
	return len(frames)
}

func (l *loop) Arm() (fd int, idle bool) { return -1, len(l.queue) == 0 }

func init() {
	btl.Register(btl.Component{Name: "loop", Priority: 1000, OnlyByName: true, Help: "frames to oneself",
		Open: func(env job.Env, _ *mca.Params) (btl.Module, error) { return &loop{env: env}, nil }})
}

func Example() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		sent, received := 42, 0
		_, err := world.Sendrecv(mpi.Ptr(&received), 0, 0, mpi.Ptr(&sent), 0, 0)
		fmt.Println(received)
		return err
	}, mpi.WithParam("btl", "loop"))
	// Output:
	// the loop is asked for rank 0
	// 42
}
