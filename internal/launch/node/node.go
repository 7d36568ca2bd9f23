// Package node runs the ranks of one host: inside mpirun for its own machine, and in a daemon
// elsewhere. It reports what happens to them, and leaves every decision to mpirun.
package node

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/boot/frame"
	"github.com/starling-mpi/starling/internal/launch/stream"
)

// A Config is what a host brings to a job.
type Config struct {
	Environ []string // that ranks inherit
	Survey  func() []byte
	Orders  *stream.Queue[frame.Frame] // closing it ends the ranks at once
	Report  func(frame.Frame)          // must not block
}

type node struct {
	Config
	store   *store
	groups  *groups
	shipped shipment
	ranks   map[int]*rank
	frugal  bool // descriptors are scarce

	quit    chan struct{} // closed when the orders end
	running sync.WaitGroup
	writing sync.WaitGroup // the readers of output
	tasks   sync.WaitGroup
}

// Serve follows orders until they end. By then the ranks and their children have been killed.
func Serve(config Config) {
	n := &node{Config: config, ranks: map[int]*rank{}, quit: make(chan struct{})}
	n.Report = func(f frame.Frame) {
		select {
		case <-n.quit: // a rank that is killed now is not the cause of anything
		default:
			config.Report(f)
		}
	}
	n.store = newStore(n.Report)
	var survey []byte
	if n.Survey != nil {
		survey = n.Survey()
	}
	n.Report(frame.Frame{Kind: stream.Hello, Data: survey})

	done := make(chan struct{})
	go func() {
		defer close(done)
		// Ranks are tied to the life of the thread that forks them. It is never unlocked, so that
		// no other goroutine inherits its CPU mask.
		runtime.LockOSThread()
		for order := range n.Orders.All {
			n.obey(order)
		}
		close(n.quit)
		n.sweep()
		n.running.Wait()
		n.writing.Wait()
		n.tasks.Wait()
		n.groups.close()
		n.shipped.remove()
	}()
	<-done
}

func (n *node) obey(f frame.Frame) {
	switch f.Kind {
	case stream.File:
		n.shipped.add(f.Num, f.Data)
	case stream.Begin:
		n.begin(f.Data)
	case stream.Value:
		n.store.learn(string(f.Data))
	case stream.Agenda:
		if r := n.ranks[0]; r != nil {
			r.outbox.send(f.Data)
		}
	case frame.Release:
		n.store.release(true, f.Data)
	case stream.Credit:
		source := stream.Source(f.Rank)
		if r := n.ranks[source.Rank()]; r != nil {
			r.credit(source, f.Num)
		}
	case stream.Input:
		for _, r := range n.ranks {
			r.feed(f.Data)
		}
	case stream.Signal:
		n.signal(unix.SignalNum(string(f.Data)))
		n.Report(f)
	case frame.Failed, frame.Query:
		n.tell(f)
	case stream.Finish:
		n.tasks.Go(func() { n.finish(time.Duration(f.Num) * time.Millisecond) })
	}
}

// tell passes a frame to the ranks. The rank that a failure is blamed on is not told, so that
// whatever it does next is its own doing.
func (n *node) tell(f frame.Frame) {
	for _, r := range n.ranks {
		if f.Kind != frame.Failed || f.Rank != r.Rank.Rank {
			r.outbox.send(f.Append(nil))
		}
	}
	if f.Kind == frame.Failed {
		n.store.release(false, nil)
	}
}

func (n *node) signal(sig syscall.Signal) {
	if sig == syscall.SIGTERM || sig == syscall.SIGKILL {
		n.groups.adoptStrays()
	}
	n.groups.signal(sig)
}

func (n *node) begin(data []byte) {
	spec, err := stream.DecodeSpec(data)
	if err != nil {
		n.Report(frame.Text(stream.Refused, -1, 1, fmt.Sprintf("the job's description is damaged: %v", err)))
		return
	}
	n.store.begin(spec.Mapping)
	n.groups = guardGroups(n.shipped.dir)
	started, refusal := n.startAll(spec)
	if refusal == nil {
		return
	}
	n.Report(frame.Text(stream.Refused, refusal.rank, refusal.status, refusal.Error()))
	for _, r := range spec.Ranks[started:] {
		n.Report(frame.Frame{Kind: stream.Exited, Rank: r.Rank, Num: refusal.status})
	}
}

// finish gives children that still hold a rank's output some time to write it, such as a gzip
// that the output is piped through.
func (n *node) finish(linger time.Duration) {
	written := make(chan struct{})
	go func() { n.writing.Wait(); close(written) }()
	select {
	case <-written:
	case <-time.After(linger):
	case <-n.quit:
	}
	n.sweep()
	<-written
	n.Report(frame.Frame{Kind: stream.Done})
}

// sweep kills what is left, and makes the readers stop at what has been written.
func (n *node) sweep() {
	n.signal(syscall.SIGKILL)
	for _, r := range n.ranks {
		r.stopStreams()
	}
}
