// Package daemon runs the ranks of one host: inside mpirun for its own machine, and in a process of its own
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
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/launcher/spool"
)

// A Config is what a daemon needs of its host and of mpirun.
type Config struct {
	Environ []string // The ranks inherit it.
	Stdin   *os.File // One rank may inherit it. It may be nil.
	// Dedicated means that this process starts nothing but this job, so the daemon may change what its
	// children inherit.
	Dedicated    bool
	DescribeHost func() []byte
	Orders       *protocol.Queue[frame.Frame] // Closing it ends the ranks at once.
	Report       func(frame.Frame)            // It must not block.
}

type daemon struct {
	Config
	store          *store
	groups         *groups
	shipped        shippedPrograms
	ranks          map[int]*rank
	fewDescriptors bool

	spool spool.Spool // It holds input for ranks that read it late.

	listener *net.UnixListener // It serves programs whose wrappers have closed their sockets, and may be nil.
	address  string

	sentinel          *sentinel
	stopping          chan struct{}  // It is closed when the ranks have been asked to end.
	stopSignal        syscall.Signal // They were asked by this signal.
	killed, succeeded atomic.Bool

	quit    chan struct{} // It is closed when the orders end.
	running sync.WaitGroup
	writing sync.WaitGroup // It counts the goroutines that forward output.
	tasks   sync.WaitGroup
}

// Serve follows orders until they end. By then the ranks and their children have been killed.
func Serve(config Config) {
	d := &daemon{Config: config, ranks: map[int]*rank{}, quit: make(chan struct{}), stopping: make(chan struct{})}
	d.Report = func(f frame.Frame) {
		select {
		case <-d.quit: // A rank that is killed now is not the cause of anything.
		default:
			config.Report(f)
		}
	}
	d.store = newStore(d.Report)
	var hostInfo []byte
	if d.DescribeHost != nil {
		hostInfo = d.DescribeHost()
	}
	d.Report(frame.Frame{Kind: protocol.Hello, Data: hostInfo})

	done := make(chan struct{})
	go func() {
		defer close(done)
		// Ranks are tied to the life of the thread that forks them. It is never unlocked, so that
		// no other goroutine inherits its CPU mask.
		runtime.LockOSThread()
		for order := range d.Orders.All {
			d.handleOrder(order)
		}
		close(d.quit)
		if d.listener != nil {
			d.listener.Close()
		}
		d.killRemaining()
		d.running.Wait()
		d.writing.Wait()
		d.tasks.Wait()
		d.groups.close()
		d.sentinel.close()
		d.shipped.remove()
	}()
	<-done
}

func (d *daemon) handleOrder(f frame.Frame) {
	switch f.Kind {
	case protocol.File:
		d.shipped.add(f.Num, f.Data)
	case protocol.Begin:
		d.begin(f.Data)
	case protocol.Value:
		d.store.setValue(string(f.Data))
	case protocol.ModexData:
		if r := d.ranks[0]; r != nil {
			r.send(f.Data)
		}
	case frame.Release:
		d.store.release(true, f.Data)
	case protocol.Credit:
		source := protocol.Source(f.Rank)
		if r := d.ranks[source.Rank()]; r != nil {
			r.credit(source, f.Num)
		}
	case protocol.Input:
		d.queueInput(f.Data)
	case protocol.Signal:
		d.signal(unix.SignalNum(string(f.Data)))
		d.Report(f)
	case frame.Failed, frame.Query:
		d.sendToRanks(f)
	case protocol.Finish:
		d.succeeded.Store(f.Rank == 0)
		d.tasks.Go(func() { d.finish(time.Duration(f.Num) * time.Millisecond) })
	}
}

// sendToRanks passes a frame to the ranks. The rank that a failure is blamed on is not told, so that
// whatever it does next is its own doing.
func (d *daemon) sendToRanks(f frame.Frame) {
	data := f.Append(nil)
	for _, r := range d.ranks {
		if f.Kind == frame.Failed {
			if f.Rank == r.Rank.Rank {
				continue
			}
			r.failure.Store(&data)
		}
		r.send(data)
	}
	if f.Kind == frame.Failed {
		d.store.release(false, nil)
	}
}

func (d *daemon) begin(data []byte) {
	spec, err := protocol.DecodeSpec(data)
	if err != nil {
		d.Report(frame.Text(protocol.Refused, -1, 1, fmt.Sprintf("the job's description is damaged: %v", err)))
		return
	}
	d.store.setValue(pmi1.MappingKey + "=" + spec.Mapping)
	d.groups = guardGroups(newMark(d.Dedicated), d.shipped.dir)
	if UnderSlurm(d.Environ) {
		d.sentinel = startSentinel()
	}
	started, startError := d.startAll(spec)
	if d.listener != nil {
		d.tasks.Go(d.acceptRejoins)
	}
	if startError == nil {
		return
	}
	d.Report(frame.Text(protocol.Refused, startError.rank, startError.status, startError.Error()))
	for _, r := range spec.Ranks[started:] {
		d.Report(frame.Frame{Kind: protocol.Exited, Rank: r.Rank, Num: startError.status})
	}
}

// finish gives children that still hold a rank's output some time to write it, such as a gzip
// that the output is piped through.
func (d *daemon) finish(linger time.Duration) {
	d.awaitOrphans()
	written := make(chan struct{})
	go func() { d.writing.Wait(); close(written) }()
	select {
	case <-written:
	case <-time.After(linger):
	case <-d.quit:
	}
	d.killRemaining()
	<-written
	d.Report(frame.Frame{Kind: protocol.Done})
}

// killRemaining kills what is left, and makes the readers stop at what has been written. A job that has
// succeeded may have been meant to start a daemon.
func (d *daemon) killRemaining() {
	if d.succeeded.Load() {
		d.groups.kill(detached)
	} else {
		d.groups.kill(nobody)
	}
	for _, r := range d.ranks {
		r.stopStreams()
	}
}
