package tcplink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/job"
)

const (
	// A listener hangs up on a dialer that is too slow for it, or when it is crowded.
	maxRedials  = 6
	firstRedial = 10 * time.Millisecond
)

var errHungUp = errors.New("hung up during the handshake")

// dial returns nil once the pair has a connection, whoever made it, or the Mesh is closed.
func (m *Mesh) dial(peer int) error {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	m.meetings.onConclusion(peer, cancel)
	targets, err := m.lookUp(ctx, peer)
	if err == nil {
		err = m.tryAll(ctx, peer, targets)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// lookUp returns where to find a peer, the best place first.
func (m *Mesh) lookUp(ctx context.Context, peer int) ([]netip.AddrPort, error) {
	c, err := m.fetchCard(ctx, peer)
	switch {
	case errors.Is(err, job.ErrNoKey):
		return nil, errors.New("it does not listen for TCP; give all ranks the same list of transports")
	case err != nil:
		return nil, err
	case m.env.SharesLoopback(peer):
		return []netip.AddrPort{netip.AddrPortFrom(loopback, c.port)}, nil
	case len(c.addresses) == 0:
		return nil, fmt.Errorf("%s has no network address but loopback", m.env.Host(peer))
	}
	var targets []netip.AddrPort
	for _, addr := range m.host.order(c.addresses) {
		targets = append(targets, netip.AddrPortFrom(addr, c.port))
	}
	return targets, nil
}

func (m *Mesh) fetchCard(ctx context.Context, peer int) (card, error) {
	var data []byte
	done := make(chan error, 1)
	go func() { // Close does not wait for this one, as only the launcher can end a Get
		var err error
		data, err = m.env.Get(peer, m.config.Key)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return card{}, ctx.Err()
	case err := <-done:
		if err != nil {
			return card{}, err
		}
		return decodeCard(data)
	}
}

// tryAll gives each target a head start on the next, so that one which swallows packets costs little.
func (m *Mesh) tryAll(ctx context.Context, peer int, targets []netip.AddrPort) error {
	headStart := m.config.Timeout / time.Duration(max(10, len(targets)))
	failures := make([]string, len(targets))
	succeeded := make(chan bool, len(targets))
	for started, failed := 0, 0; failed < len(targets); {
		var next <-chan time.Time
		if i := started; i < len(targets) {
			m.goroutines.Go(func() {
				err := m.try(ctx, peer, targets[i])
				if err != nil {
					failures[i] = fmt.Sprintf("%v (%v)", targets[i], withAdvice(rootCause(err)))
				}
				succeeded <- err == nil
			})
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case ok := <-succeeded:
			if ok || ctx.Err() != nil {
				return nil
			}
			failed++
		}
	}
	advice := "; check the firewall and the choice of interfaces"
	if m.env.SharesLoopback(peer) {
		advice = ""
	}
	return fmt.Errorf("cannot connect by TCP: tried %s%s", strings.Join(failures, ", "), advice)
}

func (m *Mesh) try(ctx context.Context, peer int, target netip.AddrPort) error {
	for redials := 0; ; redials++ {
		err := m.call(ctx, peer, target)
		if !isHangUp(err) {
			return err
		}
		if redials == maxRedials || !sleep(ctx, firstRedial<<redials) {
			return errHungUp
		}
	}
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// call makes one connection. Once the peer's kernel has answered there is no time limit, as the rank
// itself may be stopped; keep-alive probes notice if the host goes away.
func (m *Mesh) call(ctx context.Context, peer int, target netip.AddrPort) error {
	conn, err := m.connect(ctx, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer afterRunningFor(m.config.Timeout, func() {
		m.env.Notice(fmt.Sprintf("still waiting for rank %d on %s, which may be stopped: %v took a connection %v ago but says nothing",
			peer, m.env.Host(peer), target, m.config.Timeout))
	})()
	m.tune(conn)
	if err := m.self.introduce(conn, peer); err != nil {
		return err
	}
	return m.conclude(conn, peer)
}

func (m *Mesh) connect(ctx context.Context, target netip.AddrPort) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer afterRunningFor(m.config.Timeout, cancel)()
	dialer := net.Dialer{Control: m.sizeBuffers, KeepAlive: -1}
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, target)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("no answer in %v", m.config.Timeout)
	}
	return conn, err
}

// afterRunningFor is time.AfterFunc, but time in which this process is stopped hardly counts: a
// ticker drops the ticks that it misses.
func afterRunningFor(d time.Duration, f func()) (stop func()) {
	const ticks = 10
	stopped, exited := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		ticker := time.NewTicker(d / ticks)
		defer ticker.Stop()
		for range ticks {
			select {
			case <-ticker.C:
			case <-stopped:
				return
			}
		}
		f()
	}()
	return func() {
		close(stopped)
		<-exited
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// rootCause strips what package net adds to an error, since our messages name the address already.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func withAdvice(err error) error {
	if errors.Is(err, syscall.EMFILE) {
		return fmt.Errorf("%w; each peer in use needs one, so raise ulimit -n", err)
	}
	return err
}
