package mem

import (
	"errors"
	"fmt"
	"os"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

// Flags say how [Map] gets its memory.
type Flags uint

// The flags combine with |.
const (
	Allocate Flags = 1 << iota // It allocates Length bytes. Address, if given, is a hint.
	Fixed                      // It makes Allocate use exactly the page-aligned Address, or fail.
	NonBlock                   // It makes Allocate leave pages untouched until their first use.
)

// Params are the arguments of [Map].
type Params struct {
	Memory  []byte  // Without Allocate, this memory is registered.
	Length  int     // It is at most 64 TiB. Without Allocate, it is 0 or len(Memory).
	Address uintptr // It is 0 for none. Without Allocate, it is 0 or the address of Memory.
	Flags   Flags   // With none, Map registers Memory.
}

var (
	// ErrInvalid means a combination of Params that Map does not take, or a type that Slice does not.
	ErrInvalid = errors.New("mem: invalid argument")

	// ErrInUse means that Fixed would cover an existing mapping, which is never replaced, or that
	// Unmap would take memory from a window or another Region.
	ErrInUse = errors.New("mem: memory in use")
)

const maxLength = 1 << 46

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func (p Params) check() error {
	switch unknown := p.Flags &^ (Allocate | Fixed | NonBlock); {
	case unknown != 0:
		return invalidf("unknown flags %#x", uint(unknown))
	case p.Length < 0 || p.Length > maxLength:
		return invalidf("Length %d is not between 0 and %d", p.Length, maxLength)
	case p.Length == 0 && p.Address == 0 && len(p.Memory) == 0:
		return nil
	case p.Flags&Allocate != 0:
		return p.checkAllocation()
	}
	return p.checkRegistration()
}

func (p Params) checkAllocation() error {
	switch page := os.Getpagesize(); {
	case len(p.Memory) > 0:
		return invalidf("Allocate makes new memory; leave out Memory, or leave out Allocate to register it")
	case p.Flags&Fixed == 0:
		return nil
	case p.Address == 0 || p.Length == 0:
		return invalidf("Fixed needs an Address and a Length, not %#x and %d", p.Address, p.Length)
	case p.Address%uintptr(page) != 0:
		return invalidf("Fixed needs an Address that is a multiple of the page size %d, not %#x", page, p.Address)
	}
	return nil
}

func (p Params) checkRegistration() error {
	switch {
	case p.Flags&Fixed != 0:
		return invalidf("Fixed needs Allocate")
	case len(p.Memory) == 0:
		return invalidf("nothing to register: give the slice as Memory, or set Allocate")
	case p.Length != 0 && p.Length != len(p.Memory):
		return invalidf("Length is %d, but Memory has %d bytes; leave out Length", p.Length, len(p.Memory))
	case p.Address != 0 && p.Address != shm.Address(p.Memory):
		return invalidf("Address is %#x, but Memory is at %#x; leave out Address", p.Address, shm.Address(p.Memory))
	}
	return nil
}
