//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/cgo"
	"slices"
	"unsafe"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A Worker is one rank's UCX context, worker and endpoints. Peers are processes, as in job.Env.
//
// Except for Start and Close, its methods and those of its Regions and Remotes need the engine's lock
// and do not block. A method that takes a Request completes it, at once or from a later poll.
type Worker struct {
	c      *C.worker_t // It is in C memory.
	env    job.Env
	params *mca.Params
	library
	resources   []resource
	tcpWithheld bool // The user has neither named UCX's TCP transport nor ruled it out.

	started   bool
	maySpin   bool
	events    uint64
	endpoints job.PerProcess[C.uintptr_t] // Each is 0 until first used.
	lookups   lookups

	operations []*operation // It holds them all, by index.
	idle       []*operation
	queued     int // It is the length of c.queued, unless that is empty.
	receives   int // This many receives are in flight.
	listeners  int // This many of them come from Listen.
	burst      burst

	regions map[*Region]struct{}
	remotes map[*Remote]struct{}

	draining draining
}

// Open returns the rank's Worker, and publishes its address if it is new. Unless the user requires
// UCX, Open declines hosts without the hardware for it, and every error wraps mca.ErrUnavailable.
func Open(env job.Env, params *mca.Params, required bool) (*Worker, error) {
	host := hardware{sysClasses, params}
	check := func([]resource) error { return nil }
	if !required {
		if err := host.checkPromising(); err != nil {
			return nil, refusal(err, required)
		}
		check = host.checkWorthwhile
	}
	shared, err := env.Shared(workerKey{}, func() (io.Closer, error) { return newWorker(env, host, check) })
	if err != nil {
		return nil, refusal(err, required)
	}
	w := shared.(*Worker)
	if err := check(w.resources); err != nil { // Another component may have required UCX.
		return nil, refusal(err, required)
	}
	return w, nil
}

func newWorker(env job.Env, host hardware, check func([]resource) error) (*Worker, error) {
	lib, err := load(prefixParam.In(host.params))
	if err != nil {
		return nil, err
	}
	w := &Worker{
		c:       allocate[C.worker_t](),
		env:     env,
		params:  host.params,
		library: lib,
		maySpin: env.Engine().Oversubscription() == job.Alone,
		lookups: lookups{byPeer: map[int]*lookup{}},
		regions: map[*Region]struct{}{},
		remotes: map[*Remote]struct{}{},
	}
	// The handle also keeps the Worker from the collector, which panics at a lost Pinner.
	w.c.owner = C.uintptr_t(cgo.NewHandle(w))
	if err := w.open(host, check); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.publishAddress()
	w.logf(1, "UCX %s from %s, with %v", w.version, w.path, w.resources)
	return w, nil
}

func (w *Worker) open(host hardware, check func([]resource) error) error {
	loaded.Lock() // UCX reads the environment, which setFor changes.
	defer loaded.Unlock()
	if err := w.openContext(host); err != nil {
		return fmt.Errorf("UCX %s cannot start%s: %w", w.version, selectionSettings(), err)
	}
	description := C.starling_describe_context(w.c)
	defer C.free(unsafe.Pointer(description))
	w.resources = parseResources(C.GoString(description))
	if err := host.checkNamedDevices(os.Getenv("UCX_NET_DEVICES"), w.resources); err != nil {
		return err
	}
	if err := check(w.resources); err != nil {
		return err
	}
	if w.uses("tcp") {
		defer withoutTCPPuts()()
	}
	if status := C.starling_open_worker(w.c); status != C.UCS_OK {
		return fmt.Errorf("UCX %s cannot make a worker%s: %w", w.version, selectionSettings(), w.explain(status))
	}
	return nil
}

func (w *Worker) openContext(host hardware) error {
	if err := w.configure(host); err != nil {
		return err
	}
	defer w.withoutAdapterCache()()
	status := C.starling_open_context(w.c, apiMajor, apiMinor, C.size_t(w.env.Size()), C.uint64_t(SenderMask))
	if status != C.UCS_OK {
		return w.advise(w.explain(status))
	}
	return nil
}

// advise adds to an error that the lack of TCP may have caused.
func (w *Worker) advise(err error) error {
	if w.tcpWithheld {
		return fmt.Errorf("%w; %s", err, tcpAdvice)
	}
	return err
}

// uses reports whether UCX has one of these transports.
func (w *Worker) uses(transports ...string) bool {
	return slices.ContainsFunc(w.resources, func(r resource) bool { return slices.Contains(transports, r.transport) })
}

// allocate returns zeroed C memory.
func allocate[T any]() *T {
	var zero T
	p := (*T)(C.malloc(C.size_t(unsafe.Sizeof(zero))))
	// It is cleared as bytes, or the write barrier would take the old contents for pointers.
	clear(unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(zero)))
	return p
}

func (w *Worker) handle() C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(w.c))) }

// Start checks that UCX can serve this job, and has the engine poll it. Only the first call counts.
func (w *Worker) Start() error {
	if w.started {
		return nil
	}
	if _, err := w.addressOf(0); err != nil {
		return err
	}
	// Some lists of transports fail only at the first connection.
	address, err := w.addressOf(w.env.Rank())
	if err == nil {
		err = w.connect(w.env.Rank(), address)
	}
	if err != nil {
		return err
	}
	w.started = true
	w.env.Engine().Register(w)
	return nil
}

// A rank that awaits a message notices it sooner if a poll looks several times before it leaves C.
const triesWhileReceiving = 16

// Poll implements job.Source.
func (w *Worker) Poll() int {
	if losses := w.env.Engine().Losses(); len(losses) > 0 { // UCX would wait for a dead peer for ever.
		w.env.Engine().Stop(losses[0].Err)
		return 0
	}
	var tries C.uint = 1
	if w.receives > w.listeners && w.maySpin {
		tries = triesWhileReceiving
	}
	w.burst.length = 0
	events := 0
	if len(w.lookups.byPeer) > 0 {
		events = w.finishLookups()
	}
	events += int(C.starling_progress(w.handle(), tries))
	w.events += uint64(events)
	return events + w.deliver()
}

// Events returns a count that grows whenever a message may have arrived.
func (w *Worker) Events() uint64 { return w.events }

// Arm implements job.Source.
func (w *Worker) Arm() (fd int, idle bool) {
	status := C.starling_arm(w.handle())
	if status == C.UCS_ERR_BUSY {
		w.events++ // UCX may have polled a transport to find that out.
	} else if status != C.UCS_OK {
		w.env.Engine().Stop(fmt.Errorf("UCX cannot wait for messages: %w", w.explain(status)))
	}
	return int(w.c.wake_fd), status == C.UCS_OK && w.c.queued.first == nil && w.c.finished.first == nil && !w.lookups.anyAnswered()
}
