package boot

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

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
type door struct {
	greeting, password string
	network            string
	addresses          []string
}

func (d door) encode() []byte {
	return []byte(strings.Join(append([]string{d.greeting, d.password, d.network}, d.addresses...), " "))
}

func decodeDoor(data []byte) (door, error) {
	words := strings.Fields(string(data))
	if len(words) < 4 {
		return door{}, errors.New("the launcher damaged a lifeline's address")
	}
	return door{words[0], words[1], words[2], words[3:]}, nil
}

// formRing connects a rank to the ranks before and after it.
func formRing(ctx context.Context, p *process, params *mca.Params) (previous, next *lifeline, err error) {
	previous = &lifeline{rank: (p.rank + p.size - 1) % p.size, ended: make(chan struct{})}
	next = &lifeline{rank: (p.rank + 1) % p.size, ended: make(chan struct{})}
	places, err := p.trade(ctx, placeKey, []byte(p.host+"\n"+p.network), previous.rank, next.rank)
	if err != nil {
		return nil, nil, err
	}
	var callerNetwork string
	previous.host, callerNetwork, _ = strings.Cut(string(places[0]), "\n")
	next.host, _, _ = strings.Cut(string(places[1]), "\n")

	listener, mine, err := openDoor(callerNetwork == p.network, params)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot listen for a lifeline: %w", err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	admitted := make(chan net.Conn)
	go mine.admit(ctx, listener, admitted)

	doors, err := p.trade(ctx, doorKey, mine.encode(), next.rank)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := decodeDoor(doors[0])
	if err != nil {
		return nil, nil, err
	}
	if next.Conn, err = theirs.call(ctx, lifelineLimit.In(params)); err != nil {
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

// admit delivers the caller that knows the password. Others delay nobody, and are dropped.
func (d door) admit(ctx context.Context, listener net.Listener, admitted chan<- net.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			_, _ = io.WriteString(conn, d.greeting) // if this fails, so does the read
			offer(ctx, conn, expect(ctx, conn, d.password), admitted)
		}()
	}
}

// call tries all of the door's addresses at once, and keeps the first at which the right rank answers.
func (d door) call(ctx context.Context, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answered, failed := make(chan net.Conn), make(chan string, len(d.addresses))
	for _, address := range d.addresses {
		go func() {
			conn, err := new(net.Dialer).DialContext(ctx, d.network, address)
			if err == nil {
				err = expect(ctx, conn, d.greeting)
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

// expect reads a token, unless ctx ends first.
func expect(ctx context.Context, conn net.Conn, token string) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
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
