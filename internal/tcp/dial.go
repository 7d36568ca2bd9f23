package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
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

// A dialing is one rank's attempts to reach another.
type dialing struct {
	*Mesh
	peer   int
	key    []byte // It is the peer's public key.
	notice sync.Once
}

// dial returns nil once the pair has a connection, whoever made it, or the Mesh is closed.
func (m *Mesh) dial(peer int) error {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	m.peerTable.onConnected(peer, cancel)
	d := &dialing{Mesh: m, peer: peer}
	targets, err := d.lookUp(ctx)
	if err == nil {
		err = d.tryAll(ctx, targets)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// lookUp learns the peer's key, and returns where to find the peer, the best place first.
func (d *dialing) lookUp(ctx context.Context) ([]netip.AddrPort, error) {
	c, err := d.fetchModexEntry(ctx, d.peer)
	d.key = c.key
	switch {
	case errors.Is(err, job.ErrNoKey):
		return nil, errors.New("it does not listen for TCP; give all ranks the same list of transports")
	case err != nil:
		return nil, err
	case d.env.SharesLoopback(d.peer):
		return []netip.AddrPort{netip.AddrPortFrom(loopback, c.port)}, nil
	case len(c.addresses) == 0:
		return nil, fmt.Errorf("%s has no network address but loopback", d.env.Host(d.peer))
	}
	var targets []netip.AddrPort
	for _, addr := range d.host.order(c.addresses) {
		targets = append(targets, netip.AddrPortFrom(addr, c.port))
	}
	return targets, nil
}

func (m *Mesh) fetchModexEntry(ctx context.Context, peer int) (modexEntry, error) {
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
		return modexEntry{}, ctx.Err()
	case err := <-done:
		if err != nil {
			return modexEntry{}, err
		}
		return decodeModexEntry(data)
	}
}

// tryAll gives each target a head start on the next, so that one which swallows packets costs little.
// ctx must end once the pair has a connection.
func (d *dialing) tryAll(ctx context.Context, targets []netip.AddrPort) error {
	headStart := d.config.Timeout / time.Duration(max(10, len(targets)))
	failures := make([]string, len(targets))
	succeeded := make(chan bool, len(targets))
	for started, failed := 0, 0; failed < len(targets); {
		var next <-chan time.Time
		if i := started; i < len(targets) {
			d.goroutines.Go(func() {
				err := d.try(ctx, targets[i])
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
			if ok {
				<-ctx.Done() // The connection that is kept may be another of ours, which must live until then.
			}
			if ctx.Err() != nil {
				return nil
			}
			failed++
		}
	}
	advice := "; check the firewall and the choice of interfaces"
	if d.env.SharesLoopback(d.peer) {
		advice = ""
	}
	return fmt.Errorf("cannot connect by TCP: tried %s%s", strings.Join(failures, ", "), advice)
}

func (d *dialing) try(ctx context.Context, target netip.AddrPort) error {
	for redials := 0; ; redials++ {
		err := d.dialOnce(ctx, target)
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

// dialOnce makes one connection. Once the peer's kernel has answered there is no time limit, as the rank
// itself may be stopped; keep-alive probes notice if the host goes away.
func (d *dialing) dialOnce(ctx context.Context, target netip.AddrPort) error {
	conn, err := d.connect(ctx, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer afterRunningFor(d.config.Timeout, func() {
		d.notice.Do(func() {
			d.env.Notice(fmt.Sprintf("still waiting for rank %d on %s, which may be stopped: %v took a connection %v ago but says nothing",
				d.peer, d.env.Host(d.peer), target, d.config.Timeout))
		})
	})()
	d.tune(conn)
	c, err := d.dialHandshake(conn, d.peer, d.key)
	if err != nil {
		return err
	}
	return d.keepOrDrop(c)
}

func (m *Mesh) connect(ctx context.Context, target netip.AddrPort) (*net.TCPConn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Within a host no link can be cut, and a rank among hundreds may be this slow to see the answer.
	if !target.Addr().IsLoopback() {
		defer afterRunningFor(m.config.Timeout, cancel)()
	}
	dialer := net.Dialer{Control: m.sizeBuffers, KeepAlive: -1}
	// DialTCP would bind first, and so take a port of the host's 28,000 for each connection.
	conn, err := dialer.DialContext(ctx, "tcp", target.String())
	switch {
	case err == nil:
		return conn.(*net.TCPConn), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("no answer in %v", m.config.Timeout)
	}
	return nil, err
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
		return fmt.Errorf("%w; each peer in use needs one, so raise ulimit -Hn", err)
	}
	return err
}
