//go:build cgo && linux

package ucx

// #cgo noescape starling_connect
// #cgo nocallback starling_connect
// #include "shim.h"
import "C"

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/starling-mpi/starling/job"
)

// Under addressKey a rank publishes its UCX version, a space and its worker's address.
const addressKey = "ucx.address"

func (w *Worker) publishAddress() {
	address := C.GoBytes(unsafe.Pointer(w.c.address), C.int(w.c.address_length))
	w.env.Put(addressKey, append([]byte(w.version+" "), address...))
}

// addressOf refuses a peer with another version of UCX: the two would connect, then hang or crash.
// It may wait for the launcher, so it runs without the engine's lock.
func (w *Worker) addressOf(peer int) ([]byte, error) {
	value, err := w.env.Get(peer, addressKey)
	if err != nil {
		return nil, fmt.Errorf("rank %d on %s has no UCX address: %w", peer, w.env.Host(peer), err)
	}
	version, address, _ := bytes.Cut(value, []byte(" "))
	if string(version) != w.version || len(address) == 0 {
		return nil, fmt.Errorf("%w: rank %d on %s has UCX %.20s, and this rank has %s from %s; all need the same version (see pml_ucx_prefix)",
			job.ErrMismatch, peer, w.env.Host(peer), version, w.version, w.path)
	}
	return address, nil
}

// connect makes the endpoint for a peer.
func (w *Worker) connect(peer int, address []byte) error {
	if w.c.closing {
		return job.ErrClosed
	}
	var endpoint C.uintptr_t
	if status := C.starling_connect(w.c, unsafe.Pointer(&address[0]), &endpoint); status != C.UCS_OK {
		return fmt.Errorf("UCX cannot reach %s%s: %w", w.describe(peer), selectionSettings(), w.advise(w.explain(status)))
	}
	w.showWarnings()
	w.logf(2, "connected to %s", w.describe(peer))
	w.endpoints.Set(peer, endpoint)
	return nil
}

func (w *Worker) describe(peer int) string {
	if peer == w.env.Rank() {
		return "this rank itself"
	}
	return fmt.Sprintf("rank %d on %s", peer, w.env.Host(peer))
}

// lose reports that a peer cannot be reached, and returns the error for the operation that found out.
func (w *Worker) lose(peer int, cause error) error {
	if w.c.closing {
		return job.ErrClosed
	}
	w.env.Fail(peer, cause)
	return fmt.Errorf("%w: %w", job.ErrPeerLost, cause)
}
