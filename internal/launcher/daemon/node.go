// Package daemon runs the ranks of one host: inside mpirun for its own machine, and in a daemon
// elsewhere. It reports what happens to them, and leaves every decision to mpirun.
package daemon

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/launcher/spool"
)

// A Config is what a host brings to a job.
type Config struct {
	Environ []string // that ranks inherit
	Stdin   *os.File // for the rank that inherits it; may be nil
	// Dedicated means that this process starts nothing but this job, so the node may change what its
	// children inherit.
	Dedicated bool
	Survey    func() []byte
	Orders    *protocol.Queue[frame.Frame] // closing it ends the ranks at once
	Report    func(frame.Frame)            // must not block
}

type node struct {
	Config
	store   *store
	groups  *groups
	shipped shipment
	ranks   map[int]*rank
	frugal  bool // descriptors are scarce

	spool spool.Spool // holds input for ranks that read it late

	listener *net.UnixListener // for programs whose wrappers have closed their sockets; may be nil
	address  string

	sentinel          *sentinel
	stopping          chan struct{}  // closed when the ranks have been asked to end
	stopSignal        syscall.Signal // by which
	killed, succeeded atomic.Bool

	quit    chan struct{} // closed when the orders end
	running sync.WaitGroup
	writing sync.WaitGroup // the readers of output
	tasks   sync.WaitGroup
}

// Serve follows orders until they end. By then the ranks and their children have been killed.
func Serve(config Config) {
	n := &node{Config: config, ranks: map[int]*rank{}, quit: make(chan struct{}), stopping: make(chan struct{})}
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
	n.Report(frame.Frame{Kind: protocol.Hello, Data: survey})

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
		if n.listener != nil {
			n.listener.Close()
		}
		n.sweep()
		n.running.Wait()
		n.writing.Wait()
		n.tasks.Wait()
		n.groups.close()
		n.sentinel.close()
		n.shipped.remove()
	}()
	<-done
}

func (n *node) obey(f frame.Frame) {
	switch f.Kind {
	case protocol.File:
		n.shipped.add(f.Num, f.Data)
	case protocol.Begin:
		n.begin(f.Data)
	case protocol.Value:
		n.store.learn(string(f.Data))
	case protocol.Agenda:
		if r := n.ranks[0]; r != nil {
			r.send(f.Data)
		}
	case frame.Release:
		n.store.release(true, f.Data)
	case protocol.Credit:
		source := protocol.Source(f.Rank)
		if r := n.ranks[source.Rank()]; r != nil {
			r.credit(source, f.Num)
		}
	case protocol.Input:
		n.feed(f.Data)
	case protocol.Signal:
		n.signal(unix.SignalNum(string(f.Data)))
		n.Report(f)
	case frame.Failed, frame.Query:
		n.tell(f)
	case protocol.Finish:
		n.succeeded.Store(f.Rank == 0)
		n.tasks.Go(func() { n.finish(time.Duration(f.Num) * time.Millisecond) })
	}
}

// tell passes a frame to the ranks. The rank that a failure is blamed on is not told, so that
// whatever it does next is its own doing.
func (n *node) tell(f frame.Frame) {
	data := f.Append(nil)
	for _, r := range n.ranks {
		if f.Kind == frame.Failed {
			if f.Rank == r.Rank.Rank {
				continue
			}
			r.failure.Store(&data)
		}
		r.send(data)
	}
	if f.Kind == frame.Failed {
		n.store.release(false, nil)
	}
}

func (n *node) begin(data []byte) {
	spec, err := protocol.DecodeSpec(data)
	if err != nil {
		n.Report(frame.Text(protocol.Refused, -1, 1, fmt.Sprintf("the job's description is damaged: %v", err)))
		return
	}
	n.store.begin(spec.Mapping)
	n.groups = guardGroups(newMark(n.Dedicated), n.shipped.dir)
	if UnderSlurm(n.Environ) {
		n.sentinel = startSentinel()
	}
	started, refusal := n.startAll(spec)
	if n.listener != nil {
		n.tasks.Go(n.admit)
	}
	if refusal == nil {
		return
	}
	n.Report(frame.Text(protocol.Refused, refusal.rank, refusal.status, refusal.Error()))
	for _, r := range spec.Ranks[started:] {
		n.Report(frame.Frame{Kind: protocol.Exited, Rank: r.Rank, Num: refusal.status})
	}
}

// finish gives children that still hold a rank's output some time to write it, such as a gzip
// that the output is piped through.
func (n *node) finish(linger time.Duration) {
	n.awaitOrphans()
	written := make(chan struct{})
	go func() { n.writing.Wait(); close(written) }()
	select {
	case <-written:
	case <-time.After(linger):
	case <-n.quit:
	}
	n.sweep()
	<-written
	n.Report(frame.Frame{Kind: protocol.Done})
}

// sweep kills what is left, and makes the readers stop at what has been written. A job that has
// succeeded may have been meant to start a daemon.
func (n *node) sweep() {
	if n.succeeded.Load() {
		n.groups.kill(detached)
	} else {
		n.groups.kill(nobody)
	}
	for _, r := range n.ranks {
		r.stopStreams()
	}
}
