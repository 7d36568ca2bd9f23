package tcp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// spareHandshakes is how many strangers may be connected at once, even while every peer dials.
	spareHandshakes = 64
	// acceptPause is the time between attempts to accept when the process is out of descriptors.
	acceptPause = 100 * time.Millisecond
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A PortRange is Count ports from First on.
type PortRange struct {
	First, Count int
	Name         string // Messages name this setting, which widens the range.
}

func (m *Mesh) listen() error {
	if err := m.chooseAddresses(); err != nil {
		return err
	}
	where := loopback.String()
	if len(m.host.published) > 0 {
		where = "" // One socket serves all addresses of both families, and admit refuses the unpublished ones.
	}
	var err error
	if m.listener, err = m.listenInRange(where); err != nil {
		return err
	}
	c := modexEntry{port: m.listener.Addr().(*net.TCPAddr).AddrPort().Port()}
	if m.key != nil {
		c.key = m.key.Public()
	}
	for _, a := range m.host.published {
		c.addresses = append(c.addresses, a.Addr())
	}
	m.logf("listening on port %d of %v", c.port, append([]netip.Addr{loopback}, c.addresses...))
	m.env.Put(m.config.Key, c.encode())
	return nil
}

// chooseAddresses chooses the addresses to publish, if the job has another host.
func (m *Mesh) chooseAddresses() error {
	distant := 0
	for distant < m.env.Size() && m.env.SharesLoopback(distant) {
		distant++
	}
	alone, filter := distant == m.env.Size(), m.config.Interfaces
	included := len(filter.Entries) > 0 && !filter.Exclude
	if alone && !included {
		return nil
	}
	all, err := localAddresses()
	if err != nil {
		return err
	}
	h, name := newHost(all, filter), m.env.Host(m.env.Rank())
	if !alone && len(h.published) == 0 && len(filter.Entries) > 0 {
		return fmt.Errorf("%s = %s leaves %s no address at which %s could reach it; it has %v",
			filter.Name, strings.Join(filter.Entries, ","), name, m.env.Host(distant), h)
	}
	if unmatched := h.unmatched(filter.Entries); included && len(unmatched) > 0 {
		m.env.Notice(fmt.Sprintf("%s: %s matches nothing on %s, which has %v", filter.Name, strings.Join(unmatched, ","), name, h))
	}
	if !alone {
		m.host = h
	}
	return nil
}

func (m *Mesh) listenInRange(where string) (net.Listener, error) {
	config := net.ListenConfig{Control: m.sizeBuffers, KeepAlive: -1}
	config.SetMultipathTCP(false)
	ports := m.config.Ports
	last := min(ports.First+max(ports.Count, 1)-1, math.MaxUint16)
	for port := ports.First; ; port++ {
		listener, err := config.Listen(m.ctx, "tcp", net.JoinHostPort(where, strconv.Itoa(port)))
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

func (m *Mesh) acceptAll() {
	waiting := handshakeQueue{limit: m.env.Size() + spareHandshakes}
	for failures := 0; ; {
		conn, err := m.listener.Accept()
		switch {
		case err == nil:
			failures = 0
			waiting.enter(conn)
			m.goroutines.Go(func() { m.admit(conn.(*net.TCPConn), &waiting) })
		case m.ctx.Err() != nil:
			return
		case waiting.evict(): // That frees a descriptor.
		case time.Duration(failures)*acceptPause < m.config.Timeout:
			failures++
			sleep(m.ctx, acceptPause)
		default:
			m.source.post(func() { m.env.Engine().Stop(fmt.Errorf("cannot take TCP connections: %w", withAdvice(err))) })
			return
		}
	}
}

// admit shakes hands with whoever has connected. Nothing that goes wrong here fails the job: a
// stranger must not be able to, and a real peer dials again.
func (m *Mesh) admit(conn *net.TCPConn, waiting *handshakeQueue) {
	defer conn.Close()
	defer context.AfterFunc(m.ctx, func() { conn.Close() })()
	c, last, err := m.authenticate(conn)
	if !waiting.leave(conn) {
		err = errors.New("too many connections were waiting")
	}
	if err == nil {
		err = conn.SetDeadline(time.Time{}) // A peer may be stopped for any time.
	}
	if err == nil {
		m.tune(conn)
		_, err = c.stream().Write(last)
	}
	if err == nil {
		err = m.keepOrDrop(c)
	}
	if err != nil {
		m.logf("dropped a connection from %v: %v", conn.RemoteAddr(), rootCause(err))
	}
}

func (m *Mesh) authenticate(conn *net.TCPConn) (c connection, last []byte, err error) {
	if local := addrOf(conn.LocalAddr()); local != loopback && !includes(m.host.published, local) {
		return c, nil, fmt.Errorf("it came to %v, which is not in use", local)
	}
	if err := conn.SetDeadline(time.Now().Add(m.config.Timeout / 4)); err != nil {
		return c, nil, err
	}
	return m.acceptHandshake(conn)
}

// keepOrDrop hands an authenticated connection to the engine, unless the pair keeps another.
func (m *Mesh) keepOrDrop(c connection) error {
	kept, err := m.self.breakTie(c.stream(), c.peer, m.peerTable.claim)
	if kept {
		m.establish(c)
	}
	return err
}

func addrOf(a net.Addr) netip.Addr { return a.(*net.TCPAddr).AddrPort().Addr().Unmap() }

// A handshakeQueue holds the connections that have not yet proved themselves. When it is full the oldest has
// to go, so silent strangers can neither use up descriptors nor keep a peer out.
type handshakeQueue struct {
	limit int
	mu    sync.Mutex
	conns []net.Conn
}

func (l *handshakeQueue) enter(conn net.Conn) {
	l.mu.Lock()
	l.conns = append(l.conns, conn)
	crowded := len(l.conns) > l.limit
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
