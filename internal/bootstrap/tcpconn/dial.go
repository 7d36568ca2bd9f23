package tcpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/sys/fdlimit"
)

const (
	// A listener hangs up on a dialer that is too slow for it, or when it is crowded.
	maxRedials  = 6
	firstRedial = 10 * time.Millisecond
)

var errHungUp = errors.New("hung up during the handshake")

// A Callee is a rank to dial.
type Callee struct {
	Peer    int
	Key     []byte     // It is the public key that the rank has published.
	Targets []net.Addr // The best comes first.
	// Silent is called at most once, if a target has taken the connection but says nothing for a Timeout.
	Silent func(target net.Addr)
}

// A dialing is one rank's attempts to reach another.
type dialing struct {
	*Endpoint
	Callee
	silent sync.Once
}

// Dial returns nil once the pair has a connection, whoever made it, or ctx has ended. It gives each target a
// head start on the next, so that one which swallows packets costs little.
func (e *Endpoint) Dial(ctx context.Context, callee Callee) error {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connected := e.pair(callee.Peer).connected
	defer context.AfterFunc(connected, cancel)()

	d, targets := &dialing{Endpoint: e, Callee: callee}, callee.Targets
	failures := make([]string, len(targets))
	succeeded := make(chan bool, len(targets))
	for started, failed := 0, 0; ctx.Err() == nil && connected.Err() == nil; {
		if failed == len(targets) {
			return fmt.Errorf("tried %s", strings.Join(failures, ", "))
		}
		var next <-chan time.Time
		if i := started; i < len(targets) {
			attempts.Go(func() {
				err := d.try(ctx, targets[i])
				if err != nil {
					failures[i] = fmt.Sprintf("%v (%v)", targets[i], fdlimit.Advise(rootCause(err)))
				}
				succeeded <- err == nil
			})
			started, next = started+1, time.After(min(e.HeadStart, e.Timeout/time.Duration(len(targets))))
		}
		select {
		case <-next:
		case ok := <-succeeded:
			if ok {
				<-ctx.Done() // The connection that is kept may be another of ours, which must live until then.
			}
			failed++
		}
	}
	return nil
}

func (d *dialing) try(ctx context.Context, target net.Addr) error {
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
func (d *dialing) dialOnce(ctx context.Context, target net.Addr) error {
	socket, err := d.connect(ctx, target)
	if err != nil {
		return err
	}
	defer AfterRunningFor(d.Timeout, func() { d.silent.Do(func() { d.Silent(target) }) })()
	d.tune(socket)
	return d.keepOrClose(ctx, socket, func() (Conn, error) { return d.dialHandshake(socket, d.Peer, d.Callee.Key) })
}

func (e *Endpoint) connect(ctx context.Context, target net.Addr) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Within a host no link can be cut, and a rank among hundreds may be this slow to see the answer.
	if !IP(target).IsLoopback() {
		defer AfterRunningFor(e.Timeout, cancel)()
	}
	dialer := net.Dialer{Control: e.Control, KeepAlive: -1}
	// DialTCP would bind first, and so take a port of the host's 28,000 for each connection.
	socket, err := dialer.DialContext(ctx, target.Network(), target.String())
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("no answer in %v", e.Timeout)
	}
	return socket, err
}

// AfterRunningFor is time.AfterFunc, but time in which this process is stopped hardly counts: a
// ticker drops the ticks that it misses.
func AfterRunningFor(d time.Duration, f func()) (stop func()) {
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
