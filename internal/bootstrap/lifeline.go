package bootstrap

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tlspin"
	"github.com/starling-mpi/starling/mca"
)

var (
	useLifelines = mca.Bool("pmi_lifeline", true,
		"under srun or mpiexec, connect the ranks in a ring, so that the death of one ends the job").Level(5)
	lifelineLimit = mca.Duration("pmi_lifeline_timeout", 30*time.Second,
		"under srun or mpiexec, how long a host may be out of reach before the job is aborted").
		Range(4*time.Second, 24*time.Hour)
)

// The ring's keys hold a hyphen, so that they are no caller's.
const (
	localityKey = "ring-place"
	contactKey  = "ring-contact"
)

// A contact says how to reach a rank. The tokens are known only through the launcher and serve once:
// the rank shows the first to whoever calls, and admits the caller that shows the second.
//
// The launcher may have sent the tokens over the network in clear. So between hosts they are shown
// within TLS, where both ends have pinned the key in the other's contact.
type contact struct {
	greeting, password string
	key                []byte // This public key is empty unless a neighbour is on another host.
	network            string
	addresses          []string
}

func (d contact) encode() []byte {
	words := []string{d.greeting, d.password, hex.EncodeToString(d.key), d.network}
	return []byte(strings.Join(append(words, d.addresses...), " "))
}

func decodeContact(data []byte) (contact, error) {
	if words := strings.Split(string(data), " "); len(words) >= 5 {
		if key, err := hex.DecodeString(words[2]); err == nil {
			return contact{words[0], words[1], key, words[3], words[4:]}, nil
		}
	}
	return contact{}, errors.New("the launcher damaged a lifeline's address")
}

// formRing connects a rank to the ranks before and after it.
func formRing(ctx context.Context, p *process, params *mca.Params) (previous, next *lifeline, err error) {
	previous = &lifeline{rank: (p.rank + p.size - 1) % p.size, ended: make(chan struct{})}
	next = &lifeline{rank: (p.rank + 1) % p.size, ended: make(chan struct{})}
	localities, err := p.putFenceGet(ctx, localityKey, []byte(p.host+"\n"+p.network), previous.rank, next.rank)
	if err != nil {
		return nil, nil, err
	}
	var previousNetwork, nextNetwork string
	previous.host, previousNetwork, _ = strings.Cut(string(localities[0]), "\n")
	next.host, nextNetwork, _ = strings.Cut(string(localities[1]), "\n")

	listener, mine, err := listenForLifeline(previousNetwork == p.network, params)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for a lifeline: %w", err)
	}
	defer listener.Close()
	var key *tlspin.Key
	if previousNetwork != p.network || nextNetwork != p.network {
		key = tlspin.NewKey()
		mine.key = key.Public()
	}
	contacts, err := p.putFenceGet(ctx, contactKey, mine.encode(), previous.rank, next.rank)
	if err != nil {
		return nil, nil, err
	}
	previousContact, previousErr := decodeContact(contacts[0])
	nextContact, nextErr := decodeContact(contacts[1])
	if err := cmp.Or(previousErr, nextErr); err != nil {
		return nil, nil, err
	}
	pin := func(network string, d contact) *tls.Config {
		if network == p.network {
			return nil
		}
		return key.Config(d.key)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	accepted := make(chan net.Conn)
	go mine.accept(ctx, listener, pin(previousNetwork, previousContact), accepted)
	if next.Conn, err = nextContact.dial(ctx, pin(nextNetwork, nextContact), lifelineLimit.In(params)); err != nil {
		return nil, nil, fmt.Errorf("cannot connect a lifeline to rank %d on %s (see %s and %s): %w",
			next.rank, next.host, includeInterfaces.Name(), lifelinePorts.Name(), err)
	}
	select {
	case previous.Conn = <-accepted:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	limit := lifelineLimit.In(params)
	return previous, next, errors.Join(keepAlive(previous.Conn, limit), keepAlive(next.Conn, limit))
}

// putFenceGet publishes a value, waits for all ranks and returns the values of some.
func (p *process) putFenceGet(ctx context.Context, key string, value []byte, ranks ...int) ([][]byte, error) {
	err := p.put(key, value)
	if err == nil {
		err = p.client.Barrier(ctx)
	}
	values := make([][]byte, len(ranks))
	for i := 0; i < len(ranks) && err == nil; i++ {
		values[i], err = p.Get(ranks[i], key)
	}
	return values, err
}

// keepAlive has the kernels probe the link, so that a rank that is stopped or busy still answers.
func keepAlive(conn net.Conn, limit time.Duration) error {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	const probes = 3
	step := (limit / (probes + 1)).Truncate(time.Second)
	return tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: step, Interval: step, Count: probes})
}

func listenForLifeline(local bool, params *mca.Params) (listener net.Listener, d contact, err error) {
	if !local {
		listener, d.addresses, err = listenRemote(params)
	} else if listener, err = listenLocal(); err == nil {
		d.addresses = []string{listener.Addr().String()}
	}
	if err != nil {
		return nil, contact{}, err
	}
	d.greeting, d.password, d.network = rand.Text(), rand.Text(), listener.Addr().Network()
	return listener, d, nil
}

// accept delivers the caller that knows the password, and passes TLS if that is not nil. Others delay
// nobody, and are dropped.
func (d contact) accept(ctx context.Context, listener net.Listener, secure *tls.Config, accepted chan<- net.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if secure != nil {
			conn = tls.Server(conn, secure)
		}
		go func() { deliverOrClose(ctx, conn, swapTokens(ctx, conn, d.greeting, d.password), accepted) }()
	}
}

// dial tries all of the contact's addresses at once, and keeps the first at which the right rank answers.
func (d contact) dial(ctx context.Context, secure *tls.Config, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answered, failed := make(chan net.Conn), make(chan string, len(d.addresses))
	for _, address := range d.addresses {
		go func() {
			conn, err := new(net.Dialer).DialContext(ctx, d.network, address)
			if err == nil {
				if secure != nil {
					conn = tls.Client(conn, secure)
				}
				err = swapTokens(ctx, conn, "", d.greeting)
				deliverOrClose(ctx, conn, err, answered)
			}
			if err != nil || ctx.Err() != nil {
				failed <- fmt.Sprintf("%s: %v", address, errors.Join(err, ctx.Err()))
			}
		}()
	}
	var tried []string
	for range d.addresses {
		select {
		case conn := <-answered:
			_, err := io.WriteString(conn, d.password)
			return conn, err
		case problem := <-failed:
			tried = append(tried, strings.ReplaceAll(problem, "\n", ", "))
		}
	}
	slices.Sort(tried)
	return nil, errors.New(strings.Join(tried, "; "))
}

// swapTokens shows a token, which may be empty, and expects another, unless ctx ends first.
func swapTokens(ctx context.Context, conn net.Conn, shown, token string) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, shown); err != nil {
		return err
	}
	got := make([]byte, len(token))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(got, []byte(token)) != 1 {
		return errors.New("something else listens there")
	}
	return nil
}

// deliverOrClose hands over a connection that passed its check, and closes one that did not or is not wanted.
func deliverOrClose(ctx context.Context, conn net.Conn, check error, to chan<- net.Conn) {
	if check == nil {
		select {
		case to <- conn:
			return
		case <-ctx.Done():
		}
	}
	conn.Close()
}
