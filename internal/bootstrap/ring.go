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
	placeKey = "ring-place"
	doorKey  = "ring-door"
)

// A door says how to reach a rank. The tokens are known only through the launcher and serve once:
// the rank shows the first to whoever calls, and admits the caller that shows the second.
//
// The launcher may have sent the tokens over the network in clear. So between hosts they are shown
// within TLS, where both ends have pinned the key in the other's door.
type door struct {
	greeting, password string
	key                []byte // public; empty unless a neighbour is on another host
	network            string
	addresses          []string
}

func (d door) encode() []byte {
	words := []string{d.greeting, d.password, hex.EncodeToString(d.key), d.network}
	return []byte(strings.Join(append(words, d.addresses...), " "))
}

func decodeDoor(data []byte) (door, error) {
	if words := strings.Split(string(data), " "); len(words) >= 5 {
		if key, err := hex.DecodeString(words[2]); err == nil {
			return door{words[0], words[1], key, words[3], words[4:]}, nil
		}
	}
	return door{}, errors.New("the launcher damaged a lifeline's address")
}

// formRing connects a rank to the ranks before and after it.
func formRing(ctx context.Context, p *process, params *mca.Params) (previous, next *lifeline, err error) {
	previous = &lifeline{rank: (p.rank + p.size - 1) % p.size, ended: make(chan struct{})}
	next = &lifeline{rank: (p.rank + 1) % p.size, ended: make(chan struct{})}
	places, err := p.trade(ctx, placeKey, []byte(p.host+"\n"+p.network), previous.rank, next.rank)
	if err != nil {
		return nil, nil, err
	}
	var previousNetwork, nextNetwork string
	previous.host, previousNetwork, _ = strings.Cut(string(places[0]), "\n")
	next.host, nextNetwork, _ = strings.Cut(string(places[1]), "\n")

	listener, mine, err := openDoor(previousNetwork == p.network, params)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for a lifeline: %w", err)
	}
	defer listener.Close()
	var key *tlspin.Key
	if previousNetwork != p.network || nextNetwork != p.network {
		key = tlspin.NewKey()
		mine.key = key.Public()
	}
	doors, err := p.trade(ctx, doorKey, mine.encode(), previous.rank, next.rank)
	if err != nil {
		return nil, nil, err
	}
	previousDoor, previousErr := decodeDoor(doors[0])
	nextDoor, nextErr := decodeDoor(doors[1])
	if err := cmp.Or(previousErr, nextErr); err != nil {
		return nil, nil, err
	}
	pin := func(network string, d door) *tls.Config {
		if network == p.network {
			return nil
		}
		return key.Config(d.key)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	admitted := make(chan net.Conn)
	go mine.admit(ctx, listener, pin(previousNetwork, previousDoor), admitted)
	if next.Conn, err = nextDoor.call(ctx, pin(nextNetwork, nextDoor), lifelineLimit.In(params)); err != nil {
		return nil, nil, fmt.Errorf("cannot connect a lifeline to rank %d on %s (see %s and %s): %w",
			next.rank, next.host, includeInterfaces.Name(), lifelinePorts.Name(), err)
	}
	select {
	case previous.Conn = <-admitted:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	limit := lifelineLimit.In(params)
	return previous, next, errors.Join(keepAlive(previous.Conn, limit), keepAlive(next.Conn, limit))
}

// trade publishes a value, waits for all ranks and returns the values of some.
func (p *process) trade(ctx context.Context, key string, value []byte, ranks ...int) ([][]byte, error) {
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

func openDoor(nearby bool, params *mca.Params) (listener net.Listener, d door, err error) {
	if !nearby {
		listener, d.addresses, err = listenAfar(params)
	} else if listener, err = listenNearby(); err == nil {
		d.addresses = []string{listener.Addr().String()}
	}
	if err != nil {
		return nil, door{}, err
	}
	d.greeting, d.password, d.network = rand.Text(), rand.Text(), listener.Addr().Network()
	return listener, d, nil
}

// admit delivers the caller that knows the password, and passes TLS if that is not nil. Others delay
// nobody, and are dropped.
func (d door) admit(ctx context.Context, listener net.Listener, secure *tls.Config, admitted chan<- net.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if secure != nil {
			conn = tls.Server(conn, secure)
		}
		go func() { offer(ctx, conn, exchange(ctx, conn, d.greeting, d.password), admitted) }()
	}
}

// call tries all of the door's addresses at once, and keeps the first at which the right rank answers.
func (d door) call(ctx context.Context, secure *tls.Config, limit time.Duration) (net.Conn, error) {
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
				err = exchange(ctx, conn, "", d.greeting)
				offer(ctx, conn, err, answered)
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

// exchange shows a token, which may be empty, and expects another, unless ctx ends first.
func exchange(ctx context.Context, conn net.Conn, shown, token string) error {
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

// offer hands over a connection that passed its check, and closes one that did not or is not wanted.
func offer(ctx context.Context, conn net.Conn, check error, to chan<- net.Conn) {
	if check == nil {
		select {
		case to <- conn:
			return
		case <-ctx.Done():
		}
	}
	conn.Close()
}
