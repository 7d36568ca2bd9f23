// Package mem allocates or registers memory for one-sided access, with the flags of UCX's
// ucp_mem_map. A slice of a [Region] can be given to mpi.NewWindow.
//
//	Flags             Memory  Address        result
//	none              none    any            ErrInvalid
//	none              given   none, or its   Memory is registered
//	Fixed             any     any            ErrInvalid
//	Allocate          none    none           new memory
//	Allocate          none    any            new memory, there if that is possible
//	Allocate | Fixed  none    none           ErrInvalid
//	Allocate | Fixed  none    not aligned    ErrInvalid
//	Allocate | Fixed  none    aligned, free  new memory, exactly there
//	Allocate | Fixed  none    in use         ErrInUse
//
// NonBlock changes no row. With no Memory, Length or Address, any flags give an empty Region. No
// existing mapping is ever replaced.
package mem

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/inuse"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// A Region is memory from [Map]. The garbage collector does not free it; Unmap does. Its methods
// are safe for concurrent use.
type Region struct {
	mu       sync.Mutex
	memory   []byte
	release  func() // It is set if the memory is registered and not allocated.
	unmapped bool
}

// Map allocates zeroed memory outside the Go heap, or registers p.Memory and leaves it as it is.
// If the system has no memory to give, the error wraps the system's.
func Map(p Params) (*Region, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	switch {
	case len(p.Memory) > 0:
		return &Region{memory: slices.Clip(p.Memory), release: inuse.Register(p.Memory)}, nil
	case p.Length == 0:
		return &Region{}, nil
	}
	memory, err := allocate(p)
	if err != nil {
		return nil, err
	}
	return &Region{memory: memory}, nil
}

func allocate(p Params) ([]byte, error) {
	p.Address -= p.Address % uintptr(os.Getpagesize())
	var memory []byte
	err := shm.WithAddressSpace(p.Length, func() (err error) {
		memory, err = mapPages(p)
		return err
	})
	if err == nil && p.Flags&Fixed != 0 && shm.Address(memory) != p.Address {
		// The system took the address as a hint, and found it taken.
		err = errors.Join(fs.ErrExist, unmapPages(memory))
	}
	switch {
	case err == nil:
		return memory, nil
	case errors.Is(err, fs.ErrExist):
		return nil, fmt.Errorf("%w: %d bytes at %#x would cover an existing mapping; choose another Address or leave out Fixed",
			ErrInUse, p.Length, p.Address)
	case p.Flags&Fixed != 0:
		return nil, fmt.Errorf("mem: allocating %d bytes at %#x: %w", p.Length, p.Address, err)
	}
	return nil, fmt.Errorf("mem: allocating %d bytes: %w", p.Length, err)
}

func unmapPages(memory []byte) error {
	return unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(memory)), uintptr(len(memory)))
}

// Address returns where r begins, or 0 if it is empty or unmapped.
func (r *Region) Address() uintptr { return shm.Address(r.Bytes()) }

// Bytes returns r's memory, as many bytes as were asked for, or nil after Unmap.
func (r *Region) Bytes() []byte {
	memory, _ := r.mapped()
	return memory
}

func (r *Region) mapped() ([]byte, bool) {
	if r == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memory, !r.unmapped
}

// Unmap ends r. Memory that r allocated goes back to the system, and its slices must not be touched
// afterwards; registered memory stays its owner's.
//
// It changes nothing and returns [ErrInUse] while a window uses a byte of r, or while another
// Region registers memory that r allocated. On a nil or unmapped Region it does nothing.
func (r *Region) Unmap() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.memory) > 0 {
		if err := r.giveBack(); err != nil {
			return err
		}
	}
	r.memory, r.release, r.unmapped = nil, nil, true
	return nil
}

func (r *Region) giveBack() error {
	if n := inuse.Windows(r.memory); n > 0 {
		return fmt.Errorf("%w: free the windows on the Region at %#x first; there are %d", ErrInUse, shm.Address(r.memory), n)
	}
	if r.release != nil {
		r.release()
		return nil
	}
	if n := inuse.Regions(r.memory); n > 0 {
		return fmt.Errorf("%w: unmap the Regions that register the one at %#x first; there are %d",
			ErrInUse, shm.Address(r.memory), n)
	}
	if err := unmapPages(r.memory); err != nil {
		return fmt.Errorf("mem: unmapping %d bytes at %#x: %w", len(r.memory), shm.Address(r.memory), err)
	}
	return nil
}

// Slice returns r's memory as the whole elements of T that fit in it. T must hold no pointers, and
// registered memory must be aligned for it.
func Slice[T any](r *Region) ([]T, error) {
	t := datatype.Of[T]()
	if err := t.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	memory, ok := r.mapped()
	size, align := unsafe.Sizeof(*new(T)), unsafe.Alignof(*new(T))
	switch {
	case !ok:
		return nil, invalidf("the Region is not mapped")
	case size == 0:
		return nil, invalidf("%v has size 0", t)
	case shm.Address(memory)%align != 0:
		return nil, invalidf("%v needs an address that is a multiple of %d, not %#x", t, align, shm.Address(memory))
	case uintptr(len(memory)) < size:
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))/size), nil
}
