package tcpconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/sys/fdlimit"
)

const (
	// spareHandshakes is how many strangers may be connected at once, even while every peer dials.
	spareHandshakes = 64
	// acceptPause is the time between attempts to accept when the process is out of descriptors.
	acceptPause = 100 * time.Millisecond
)

// A PortRange is Count ports from First on. The zero value leaves the choice to the kernel.
type PortRange struct {
	First, Count int
	Name         string // Messages name this setting, which widens the range.
}

// Listen takes the first free port of some ranges, and returns the contact to publish.
func (e *Endpoint) Listen(ranges ...PortRange) (listener net.Listener, c Contact, err error) {
	for _, ports := range ranges {
		if listener, err = e.listenInRange(ports); err == nil {
			c.Port, c.Key = listener.Addr().(*net.TCPAddr).AddrPort().Port(), e.Key.Public()
			break
		}
	}
	for _, a := range e.Host.published {
		c.Addresses = append(c.Addresses, a.Addr())
	}
	return listener, c, err
}

func (e *Endpoint) listenInRange(ports PortRange) (net.Listener, error) {
	where := Loopback.String()
	if e.Host.Reachable() {
		where = "" // One socket serves all addresses of both families, and authenticate refuses the unpublished ones.
	}
	config := net.ListenConfig{Control: e.Control, KeepAlive: -1}
	config.SetMultipathTCP(false)
	last := min(ports.First+max(ports.Count, 1)-1, math.MaxUint16)
	for port := ports.First; ; port++ {
		listener, err := config.Listen(context.Background(), "tcp", net.JoinHostPort(where, strconv.Itoa(port)))
		taken := errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES)
		if !taken || ports.First == 0 {
			return listener, err
		}
		if port == last {
			return nil, fmt.Errorf("no TCP port from %d to %d is free (%w); each rank of a host needs one, so raise %s",
				ports.First, last, rootCause(err), ports.Name)
		}
	}
}

// Accept admits the peers that dial, and returns nil once the listener is closed. No stranger can make it
// fail, and a peer that is dropped dials again.
func (e *Endpoint) Accept(listener net.Listener) error {
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var waiting handshakeQueue
	for failures := 0; ; {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			failures = 0
			waiting.enter(socket, e.Peers.Processes()+spareHandshakes)
			handshakes.Go(func() {
				err := e.keepOrClose(ctx, socket, func() (Conn, error) { return e.admit(ctx, socket, &waiting) })
				if err != nil && e.Dropped != nil {
					e.Dropped(socket.RemoteAddr(), rootCause(err))
				}
			})
		case errors.Is(err, net.ErrClosed):
			return nil
		case waiting.evict(): // That frees a descriptor.
		case time.Duration(failures)*acceptPause < e.Timeout:
			failures++
			time.Sleep(acceptPause)
		default:
			return fdlimit.Advise(err)
		}
	}
}

// admit shakes hands with whoever has connected.
func (e *Endpoint) admit(ctx context.Context, socket net.Conn, waiting *handshakeQueue) (Conn, error) {
	c, last, err := e.authenticate(ctx, socket)
	if !waiting.leave(socket) {
		err = errors.New("too many connections were waiting")
	}
	if err == nil {
		err = socket.SetDeadline(time.Time{}) // A peer may be stopped for any time.
	}
	if err == nil {
		e.tune(socket)
		_, err = c.Stream().Write(last)
	}
	return c, err
}

func (e *Endpoint) authenticate(ctx context.Context, socket net.Conn) (c Conn, last []byte, err error) {
	if local := IP(socket.LocalAddr()); local != Loopback && !includes(e.Host.published, local) {
		return c, nil, fmt.Errorf("it came to %v, which is not in use", local)
	}
	if err := socket.SetDeadline(time.Now().Add(e.Timeout / 4)); err != nil {
		return c, nil, err
	}
	return e.acceptHandshake(ctx, socket)
}

// IP returns the address of one end of a socket. A Unix socket counts as on Loopback.
func IP(a net.Addr) netip.Addr {
	if tcp, ok := a.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap()
	}
	return Loopback
}

// A handshakeQueue holds the connections that have not yet proved themselves. When it is full the oldest has
// to go, so silent strangers can neither use up descriptors nor keep a peer out.
type handshakeQueue struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (l *handshakeQueue) enter(conn net.Conn, limit int) {
	l.mu.Lock()
	l.conns = append(l.conns, conn)
	crowded := len(l.conns) > limit
	l.mu.Unlock()
	if crowded {
		l.evict()
	}
}

// evict closes the oldest connection, and reports whether there was one.
func (l *handshakeQueue) evict() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) == 0 {
		return false
	}
	l.conns[0].Close()
	l.conns = slices.Delete(l.conns, 0, 1)
	return true
}

// leave reports whether conn was still there.
func (l *handshakeQueue) leave(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.conns, conn)
	if i >= 0 {
		l.conns = slices.Delete(l.conns, i, i+1)
	}
	return i >= 0
}
