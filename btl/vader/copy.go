package vader

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// copying is the state of copies between this process and its peers.
type copying struct {
	cookie []byte
	// Peers may write to this memory, which is listed oldest first. It must not be collected and reused while they can.
	exposed []exposure
}

type exposure struct {
	memory []byte
	pid    int
}

// process is what an endpoint has found out about its peer's process.
type process struct {
	probed  bool
	pid     int
	canCopy bool
}

func (m *module) startCopying() {
	m.copying.cookie = make([]byte, 8)
	binary.NativeEndian.PutUint64(m.copying.cookie, rand.Uint64()) // The kernel seeds it for each process.
	m.control.cookie.Store(binary.NativeEndian.Uint64(m.copying.cookie))
	m.control.cookieAddress.Store(uint64(shm.Address(m.copying.cookie)))
	m.env.Engine().Lock()
	defer m.env.Engine().Unlock()
	m.env.Engine().OnStop(func() { m.control.stopped.Store(1) })
}

func (e *endpoint) CanCopy() bool {
	// Until the peer has started there is no telling, and a message can go through the ring.
	if !e.process.probed && e.control.cookieAddress.Load() != 0 {
		err := e.probe()
		if err != nil {
			btl.Framework.Logf(e.m.params, 10, "large messages of rank %d go through the ring: %v", e.peer, err)
		}
		e.process.probed, e.process.canCopy = true, err == nil
	}
	return e.process.canCopy
}

// probe reads the peer's cookie, which a container or a security module may forbid.
func (e *endpoint) probe() (err error) {
	if e.m.env.Sibling(e.peer) != nil {
		return errors.New("it is in this process, where the race detector would miss the kernel's copies")
	}
	if e.process.pid, err = e.m.env.Process(e.peer); err != nil {
		return err
	}
	cookie := make([]byte, 8)
	if err := e.Read(cookie, e.control.cookieAddress.Load(), 0); err != nil {
		return err
	}
	if binary.NativeEndian.Uint64(cookie) != e.control.cookie.Load() {
		return errors.New("its process id names another process")
	}
	return nil
}

func (e *endpoint) Expose(memory []byte, writable bool) (address uint64) {
	if writable {
		e.m.copying.exposed = append(e.m.copying.exposed, exposure{memory, e.process.pid})
	}
	return uint64(shm.Address(memory))
}

func (e *endpoint) Withdraw(address uint64, writable bool) {
	if c := &e.m.copying; writable {
		i := slices.IndexFunc(c.exposed, func(x exposure) bool {
			return x.pid == e.process.pid && uint64(shm.Address(x.memory)) == address
		})
		c.exposed = slices.Delete(c.exposed, i, i+1)
	}
}

var errStopped = errors.New("its engine has stopped")

func (e *endpoint) Read(dst []byte, address uint64, offset int) error {
	err := readProcess(e.process.pid, dst, uintptr(address)+uintptr(offset))
	// The peer sets the flag before its sends fail, so if it is clear now, the data was still good.
	if err == nil && e.control.stopped.Load() != 0 {
		return errStopped
	}
	return err
}

func (e *endpoint) Write(address uint64, offset int, src []byte) error {
	if e.control.stopped.Load() != 0 {
		return errStopped
	}
	return writeProcess(e.process.pid, src, uintptr(address)+uintptr(offset))
}

// close holds on to memory that is still exposed, as after a failure, until the peers that might
// write to it are gone.
func (c *copying) close() {
	exposed := c.exposed
	if len(exposed) == 0 {
		return
	}
	go func() {
		for _, x := range exposed {
			for unix.Kill(x.pid, 0) == nil {
				time.Sleep(100 * time.Millisecond)
			}
		}
		runtime.KeepAlive(exposed)
	}()
}
