//go:build cgo && linux

package ucx

// #cgo noescape starling_unpack_key
// #cgo nocallback starling_unpack_key
// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/starling-mpi/starling/job"
)

// A Region is memory of this rank that peers may access. Most transports need this rank's engine to
// poll for that, which it does in the background.
type Region struct {
	worker *Worker
	c      *C.region_t // It is nil if the Region is empty or closed.
	memory []byte
	pinner runtime.Pinner
	key    []byte
}

// A key is a Region's address and length, and then UCX's packed key, which holds neither.
const keyHeaderSize = 16

// Register opens memory of any kind to peers. The memory must stay mapped until the Region is closed.
func (w *Worker) Register(memory []byte) (*Region, error) {
	region := &Region{worker: w, memory: memory}
	region.key = binary.LittleEndian.AppendUint64(nil, uint64(addressOf(memory)))
	region.key = binary.LittleEndian.AppendUint64(region.key, uint64(len(memory)))
	if len(memory) > 0 {
		region.pinner.Pin(&memory[0])
		c := new(C.region_t)
		if status := C.starling_register(w.c, addressOf(memory), C.size_t(len(memory)), c); status != C.UCS_OK {
			region.pinner.Unpin()
			return nil, fmt.Errorf("UCX cannot register %d bytes: %w", len(memory), w.explain(status))
		}
		region.c = c
		region.key = append(region.key, unsafe.Slice((*byte)(c.key), c.key_length)...)
		w.regions[region] = struct{}{}
	}
	return region, nil
}

// Key returns what a peer gives to Attach.
func (r *Region) Key() []byte { return r.key }

// Close ends the access, which peers must have finished with. Only the first call counts.
func (r *Region) Close() error {
	w, c := r.worker, r.c
	if c == nil {
		return nil
	}
	r.c, r.memory = nil, nil
	delete(w.regions, r)
	defer r.pinner.Unpin()
	if status := C.starling_unregister(w.c, c); status != C.UCS_OK {
		return fmt.Errorf("UCX cannot release registered memory: %w", w.explain(status))
	}
	return nil
}

// A Remote is access to a Region of some rank, which may be this one.
type Remote struct {
	worker  *Worker
	peer    int
	address uint64
	length  int
	key     C.uintptr_t // It is 0 if the Remote is empty or closed.
}

// Attach connects to the Region that has this key on a peer. Connect must have completed for that.
func (w *Worker) Attach(peer int, key []byte) (*Remote, error) {
	address, length, packed, err := parseKey(key)
	if err != nil {
		return nil, fmt.Errorf("%s sent %w", w.describe(peer), err)
	}
	remote := &Remote{worker: w, peer: peer, address: address, length: length}
	if length == 0 {
		return remote, nil
	}
	endpoint := w.endpoints.Get(peer)
	if endpoint == 0 {
		return nil, job.ErrClosed
	}
	var unpacked C.uintptr_t
	if status := C.starling_unpack_key(w.c, endpoint, unsafe.Pointer(&packed[0]), &unpacked); status != C.UCS_OK {
		return nil, fmt.Errorf("UCX cannot access the memory of %s: %w", w.describe(peer), w.explain(status))
	}
	remote.key = unpacked
	w.remotes[remote] = struct{}{}
	return remote, nil
}

func parseKey(key []byte) (address uint64, length int, packed []byte, err error) {
	if len(key) >= keyHeaderSize {
		address, size := binary.LittleEndian.Uint64(key), binary.LittleEndian.Uint64(key[8:])
		if size <= math.MaxInt && (size == 0) == (len(key) == keyHeaderSize) {
			return address, int(size), key[keyHeaderSize:], nil
		}
	}
	return 0, 0, nil, fmt.Errorf("a malformed memory key of %d bytes", len(key))
}

// Close ends the access, whose operations must have been flushed. Only the first call counts.
func (m *Remote) Close() {
	if m.key != 0 {
		C.starling_destroy_key(m.key)
		m.key = 0
		delete(m.worker.remotes, m)
	}
}

func (w *Worker) closeRemotes() {
	for remote := range w.remotes {
		remote.Close()
	}
}
