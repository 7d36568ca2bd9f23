package self

import (
	"errors"
	"sync"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// exposures is the memory that a rank has opened to its siblings. An address is just a number.
type exposures struct {
	mu     sync.Mutex
	memory map[uint64][]byte
	last   uint64
}

var errWithdrawn = errors.New("the peer's memory is no longer exposed")

func (x *exposures) withdrawAll() {
	x.mu.Lock()
	defer x.mu.Unlock()
	clear(x.memory)
}

// at returns n bytes of exposed memory. It needs mu, for as long as they are used.
func (x *exposures) at(address uint64, offset, n int) ([]byte, error) {
	memory := x.memory[address]
	if offset+n > len(memory) {
		return nil, errWithdrawn
	}
	return memory[offset : offset+n], nil
}

func (*endpoint) CanCopy() bool { return true }

func (e *endpoint) Expose(memory []byte, _ bool) (address uint64) {
	x := &e.from.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.memory == nil {
		x.memory = map[uint64][]byte{}
	}
	x.last++
	x.memory[x.last] = memory
	return x.last
}

func (e *endpoint) Withdraw(address uint64, _ bool) {
	x := &e.from.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.memory, address)
}

func (e *endpoint) Read(dst []byte, address uint64, offset int) error {
	x := &e.to.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	src, err := x.at(address, offset, len(dst))
	cpu.CopyPreemptible(dst, src)
	return err
}

func (e *endpoint) Write(address uint64, offset int, src []byte) error {
	x := &e.to.exposed
	x.mu.Lock()
	defer x.mu.Unlock()
	dst, err := x.at(address, offset, len(src))
	cpu.CopyPreemptible(dst, src)
	return err
}
