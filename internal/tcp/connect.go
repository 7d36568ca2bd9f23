package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/job"
)

// listen puts the contact by which the other ranks reach this one.
func (m *Mesh) listen() (err error) {
	if err := m.chooseAddresses(); err != nil {
		return err
	}
	var contact tcpconn.Contact
	if m.listener, contact, err = m.endpoint.Listen(m.config.Ports); err != nil {
		return err
	}
	m.logf("listening on port %d of %v", contact.Port, append([]netip.Addr{tcpconn.Loopback}, contact.Addresses...))
	m.env.Put(m.config.Key, contact.Encode())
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
	h, err := tcpconn.ThisHost(filter)
	if err != nil {
		return err
	}
	name := m.env.Host(m.env.Rank())
	if !alone && !h.Reachable() && len(filter.Entries) > 0 {
		return fmt.Errorf("%s = %s leaves %s no address at which %s could reach it; it has %v",
			filter.Name, strings.Join(filter.Entries, ","), name, m.env.Host(distant), h)
	}
	if unmatched := h.Unmatched(filter.Entries); included && len(unmatched) > 0 {
		m.env.Notice(fmt.Sprintf("%s: %s matches nothing on %s, which has %v", filter.Name, strings.Join(unmatched, ","), name, h))
	}
	if !alone {
		m.endpoint.Host, m.spansHosts = h, true
	}
	return nil
}

func (m *Mesh) accept() {
	if err := m.endpoint.Accept(m.listener); err != nil {
		m.source.post(func() { m.env.Engine().Stop(fmt.Errorf("cannot take TCP connections: %w", err)) })
	}
}

// dial returns nil once the pair has a connection, whoever made it, or the Mesh is closed.
func (m *Mesh) dial(peer int) error {
	contact, err := m.lookUp(m.ctx, peer)
	local := m.env.SharesLoopback(peer)
	switch {
	case m.ctx.Err() != nil:
		return nil
	case errors.Is(err, job.ErrNoKey):
		return errors.New("it does not listen for TCP; give all ranks the same list of transports")
	case err != nil:
		return err
	case !local && len(contact.Addresses) == 0:
		return fmt.Errorf("%s has no network address but loopback", m.env.Host(peer))
	}
	err = m.endpoint.Dial(m.ctx, tcpconn.Callee{
		Peer: peer, Key: contact.Key, Targets: m.endpoint.Host.Targets(contact, local),
		Silent: func(target net.Addr) {
			m.env.Notice(fmt.Sprintf("still waiting for rank %d on %s, which may be stopped: %v took a connection %v ago but says nothing",
				peer, m.env.Host(peer), target, m.config.Timeout))
		},
	})
	switch {
	case err == nil:
		return nil
	case local:
		return fmt.Errorf("cannot connect by TCP: %w", err)
	}
	return fmt.Errorf("cannot connect by TCP: %w; check the firewall and the choice of interfaces", err)
}

func (m *Mesh) lookUp(ctx context.Context, peer int) (tcpconn.Contact, error) {
	var data []byte
	done := make(chan error, 1)
	go func() { // Close does not wait for this one, as only the launcher can end a Get.
		var err error
		if data, err = m.env.Get(peer, m.config.Key); err == nil && m.config.CheckPeer != nil {
			err = m.config.CheckPeer(peer)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return tcpconn.Contact{}, ctx.Err()
	case err := <-done:
		if err != nil {
			return tcpconn.Contact{}, err
		}
		return tcpconn.DecodeContact(data)
	}
}

// establish hands the one connection that a pair of ranks keeps to the engine.
func (m *Mesh) establish(c tcpconn.Conn) {
	fd, err := detach(c.Socket.(*net.TCPConn))
	if err != nil {
		// This is no lost peer: the fault is this rank's own, and must be named before what the peer then sees.
		m.source.post(func() { m.env.Engine().Stop(fmt.Errorf("cannot keep the TCP connection to rank %d: %w", c.Peer, err)) })
		return
	}
	remote, manner := c.Socket.RemoteAddr().String(), "in clear"
	var t *tunnel
	if m.encrypts(c.Peer) {
		t, manner = &tunnel{tls: c.TLS, wire: c.TLS.NetConn().(*wire)}, "encrypted"
		t.wire.Conn = nil
	}
	m.logf("connected to rank %d at %s, %s", c.Peer, remote, manner)
	m.keptMu.Lock()
	m.kept = append(m.kept, fd)
	m.keptMu.Unlock()
	m.source.post(func() {
		link, _ := m.source.link(c.Peer)
		link.attach(fd, remote, t)
	})
}
