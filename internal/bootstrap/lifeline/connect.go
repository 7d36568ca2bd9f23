package lifeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/mca"
)

// A rank puts its secret, host and network under placeKey, and if it has a neighbour that only TCP reaches,
// its tcpconn.Contact under contactKey.
const placeKey, contactKey = "lifeline.place", "lifeline.contact"

// A lifeline is the connection to one neighbour.
type lifeline struct {
	net.Conn
	rank  int
	host  string
	ended chan struct{} // It is closed after the last frame is read.

	secret         [32]byte // The neighbour admits the caller on its host who knows this.
	sharesLoopback bool
	contact        tcpconn.Contact
	established    chan net.Conn
}

// byTCP is false where a Unix socket that leaves no file will do.
func (l *lifeline) byTCP() bool { return !l.sharesLoopback || runtime.GOOS != "linux" }

func unixAddress(secret [32]byte) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@starling-%x", sha256.Sum256(secret[:]))}
}

// connect joins a rank to the ranks before and after it. It listens for the one and dials the other.
func connect(ctx context.Context, self Rank, params *mca.Params) (previous, next *lifeline, err error) {
	var secret [32]byte
	rand.Read(secret[:])
	if previous, next, err = meet(ctx, self, secret); err != nil {
		return nil, nil, err
	}
	var key *tcpconn.Key
	if !previous.sharesLoopback || !next.sharesLoopback {
		key = tcpconn.NewKey()
	}
	limit := silenceLimit.In(params)
	inbound, outbound := previous.endpoint(self, secret, key, limit), next.endpoint(self, next.secret, key, limit)
	listener, contact, err := previous.listen(inbound, params)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for a lifeline: %w", err)
	}
	defer listener.Close()
	contact.Key = key.Public()
	if err := swapContacts(ctx, self, contact, previous, next); err != nil {
		return nil, nil, err
	}

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(inbound.Accept(listener)) }()
	if err := next.dial(ctx, outbound); err != nil {
		return nil, nil, fmt.Errorf("cannot connect a lifeline to rank %d on %s (see %s and %s): %w",
			next.rank, next.host, includeInterfaces.Name(), listenPorts.Name(), err)
	}
	select {
	case previous.Conn = <-previous.established:
		return previous, next, nil
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
}

// meet learns where the neighbours are.
func meet(ctx context.Context, self Rank, secret [32]byte) (previous, next *lifeline, err error) {
	if err := self.Put(placeKey, fmt.Appendf(secret[:], "%s\n%s", self.Host(), self.Network())); err != nil {
		return nil, nil, err
	}
	if err := self.Fence(ctx); err != nil {
		return nil, nil, err
	}
	if previous, err = lookUp(self, (self.Rank()+self.Size()-1)%self.Size()); err == nil {
		next, err = lookUp(self, (self.Rank()+1)%self.Size())
	}
	return previous, next, err
}

func lookUp(self Rank, neighbour int) (*lifeline, error) {
	place, err := self.Get(neighbour, placeKey)
	l := &lifeline{rank: neighbour, ended: make(chan struct{}), established: make(chan net.Conn, 1)}
	host, network, _ := strings.Cut(string(place[copy(l.secret[:], place):]), "\n")
	l.host, l.sharesLoopback = host, network == self.Network()
	return l, err
}

// swapContacts returns once all ranks listen.
func swapContacts(ctx context.Context, self Rank, mine tcpconn.Contact, neighbours ...*lifeline) (err error) {
	neighbours = slices.DeleteFunc(neighbours, func(l *lifeline) bool { return !l.byTCP() })
	if len(neighbours) > 0 {
		err = self.Put(contactKey, mine.Encode())
	}
	if err == nil {
		err = self.Fence(ctx)
	}
	for i := 0; i < len(neighbours) && err == nil; i++ {
		var theirs []byte
		if theirs, err = self.Get(neighbours[i].rank, contactKey); err == nil {
			neighbours[i].contact, err = tcpconn.DecodeContact(theirs)
		}
	}
	return err
}

// endpoint returns this rank's end. The launcher may have sent the secret over the network in clear, so
// between hosts only the key counts.
func (l *lifeline) endpoint(self Rank, secret [32]byte, key *tcpconn.Key, limit time.Duration) *tcpconn.Endpoint {
	if l.sharesLoopback {
		key = nil
	}
	// The kernels probe the link, so that a rank that is stopped or busy still answers.
	const probes = 3
	step := (limit / (probes + 1)).Truncate(time.Second)
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: step, Interval: step, Count: probes}
	return &tcpconn.Endpoint{
		Peers: tcpconn.World(self.Rank(), self.Size()), Timeout: limit, Secret: secret, Purpose: "lifeline", Key: key,
		PeerKey: func(context.Context, int) ([]byte, error) { return l.contact.Key, nil },
		Tune:    func(socket *net.TCPConn) { _ = socket.SetKeepAliveConfig(keepAlive) }, // It fails only on a broken socket.
		Established: func(c tcpconn.Conn) {
			if c.Peer == l.rank {
				l.established <- c.Stream()
			} else {
				c.Socket.Close()
			}
		},
	}
}

func (l *lifeline) listen(e *tcpconn.Endpoint, params *mca.Params) (listener net.Listener, c tcpconn.Contact, err error) {
	switch {
	case !l.byTCP():
		listener, err = net.ListenUnix("unix", unixAddress(e.Secret))
		return listener, c, err
	case l.sharesLoopback:
		return e.Listen(tcpconn.PortRange{})
	}
	e.Host, err = tcpconn.ThisHost(tcpconn.Filter{Entries: includeInterfaces.In(params)},
		tcpconn.Filter{Entries: excludeInterfaces.In(params), Exclude: true})
	if err == nil && !e.Host.Reachable() {
		err = fmt.Errorf("this host has no address for other hosts that %s and %s allow; it has %v",
			includeInterfaces.Name(), excludeInterfaces.Name(), e.Host)
	}
	if err != nil {
		return nil, c, err
	}
	ports, _ := parsePorts(listenPorts.In(params)) // The parameter has been checked.
	return e.Listen(ports...)
}

// dial tries all of the neighbour's addresses at once.
func (l *lifeline) dial(ctx context.Context, e *tcpconn.Endpoint) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	callee := tcpconn.Callee{Peer: l.rank, Key: l.contact.Key, Targets: []net.Addr{unixAddress(l.secret)}}
	callee.Silent = func(target net.Addr) {
		giveUp(fmt.Errorf("%v took a connection %v ago but says nothing", target, e.Timeout))
	}
	if l.byTCP() {
		callee.Targets = e.Host.Targets(l.contact, l.sharesLoopback)
	}
	err := e.Dial(ctx, callee)
	select {
	case l.Conn = <-l.established:
		return nil
	default:
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer from %v within %s", callee.Targets, StartLimit.Name())
	}
	return cmp.Or(err, context.Cause(ctx))
}
