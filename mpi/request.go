package mpi

import (
	"unsafe"

	"github.com/starling-mpi/starling/internal/core"
)

// A Request is a small value that names an operation in flight. The operation advances whether or
// not anyone waits. An error in starting it comes back from Wait. Only Wait consumes it: then it and
// its copies act as the zero Request, complete and with nothing to report.
type Request core.Request

// Wait waits for the operation, and consumes the Request. Only a receive has a Status.
func (r Request) Wait() (Status, error) { return core.Request(r).Wait() }

// Test reports whether Wait would return at once. After the job has failed, only Wait makes sure that
// the buffers are free.
func (r Request) Test() bool { return core.Request(r).Test() }

// Done returns a channel that is closed when Wait would return at once, for a select with a context
// or a timer. After the job has failed, only Wait makes sure that the buffers are free.
func (r Request) Done() <-chan struct{} { return core.Request(r).Done() }

// Cancel withdraws a receive that no message has matched, and reports whether it did. Wait then
// gives ErrCanceled. Sends and collectives cannot be withdrawn.
func (r Request) Cancel() bool { return core.Request(r).Cancel() }

// WaitAll waits for all the requests, and joins their errors.
func WaitAll(reqs ...Request) error { return core.WaitAll(coreRequests(reqs)) }

// WaitAny waits for one of the requests, consumes it and returns its index. Of several that are complete
// it takes the one that completed first, so a loop starves none. It skips those that are zero or
// consumed, and returns Undefined when none is left.
func WaitAny(reqs ...Request) (int, Status, error) { return core.WaitAny(coreRequests(reqs)) }

// coreRequests converts without a copy, which needs the two types to have one layout.
func coreRequests(reqs []Request) []core.Request { return *(*[]core.Request)(unsafe.Pointer(&reqs)) }

// This compiles only while the two types have the same underlying type, and so that layout.
var _ = (*core.Request)((*Request)(nil))
