package tcpconn

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// A connection opens like this, and carries frames only after the last line:
//
//	dialer   → greeting: magic, version, its rank, the rank that it wants, a random challenge
//	listener → greeting
//	if they have keys:
//		both     → a TLS handshake, in which each accepts only the key that the other has published
//		listener → one byte: the dialer is admitted
//	otherwise:
//		dialer   → proof: an HMAC of both greetings under the secret
//		listener → proof, or zeros if the dialer's was wrong
//	the lower rank → one byte: whether this is the connection that the pair keeps
//
// The listener shows nothing that depends on the secret until the dialer has proved itself.
const (
	magic        = "Starling"
	wireVersion  = 2
	greetingSize = len(magic) + 2 + 4 + 4 + 32

	dialerRole, listenerRole = 'd', 'l'
	admitted, keep, discard  = 'a', 'k', 'x'
)

var (
	errNotStarling = errors.New("something other than Starling is there")
	errOtherJob    = errors.New("a rank of another job is there")
)

type greeting [greetingSize]byte

func newGreeting(from, to int) (g greeting) {
	data := g[:copy(g[:], magic)]
	data = binary.LittleEndian.AppendUint16(data, wireVersion)
	data = binary.LittleEndian.AppendUint32(data, uint32(from))
	data = binary.LittleEndian.AppendUint32(data, uint32(to))
	rand.Read(g[len(data):])
	return g
}

func (g *greeting) version() uint16 { return binary.LittleEndian.Uint16(g[len(magic):]) }
func (g *greeting) from() int       { return int(binary.LittleEndian.Uint32(g[len(magic)+2:])) }
func (g *greeting) to() int         { return int(binary.LittleEndian.Uint32(g[len(magic)+6:])) }

// readGreeting looks at the magic first, so as not to wait for the rest from a stranger.
func readGreeting(r io.Reader) (g greeting, err error) {
	n, err := io.ReadAtLeast(r, g[:], len(magic))
	if err != nil {
		return g, err
	}
	if string(g[:len(magic)]) != magic {
		return g, errNotStarling
	}
	_, err = io.ReadFull(r, g[n:])
	return g, err
}

func (e *Endpoint) isPeer(rank int) bool { return rank < e.Peers.Processes() && rank != e.Peers.Rank() }

// An opening is the two greetings of a connection.
type opening struct{ dialer, listener greeting }

func (e *Endpoint) proof(role byte, o opening) []byte {
	mac := hmac.New(sha256.New, e.Secret[:])
	mac.Write([]byte{role})
	mac.Write(o.dialer[:])
	mac.Write(o.listener[:])
	mac.Write([]byte(e.Purpose))
	return mac.Sum(nil)
}

func checkProof(r io.Reader, want []byte) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	}
	if !hmac.Equal(got, want) {
		return errOtherJob
	}
	return nil
}

// greet exchanges greetings, as the dialer.
func (e *Endpoint) greet(conn io.ReadWriter, peer int) (o opening, err error) {
	o.dialer = newGreeting(e.Peers.NumberAt(peer), peer)
	if _, err := conn.Write(o.dialer[:]); err != nil {
		return o, err
	}
	switch o.listener, err = readGreeting(conn); {
	case err != nil:
	case o.listener.version() != wireVersion:
		err = versionError(o.listener.version())
	case o.listener.from() != peer || o.listener.to() != o.dialer.from():
		err = fmt.Errorf("some job's rank %d is there", o.listener.from())
	}
	return o, err
}

// answer exchanges greetings, as the listener.
func (e *Endpoint) answer(conn io.ReadWriter) (o opening, err error) {
	if o.dialer, err = readGreeting(conn); err != nil {
		return o, err
	}
	self := e.Peers.Rank()
	if e.isPeer(o.dialer.from()) {
		self = e.Peers.NumberAt(o.dialer.from())
	}
	o.listener = newGreeting(self, o.dialer.from())
	switch _, err = conn.Write(o.listener[:]); { // Even the wrong dialer gets it, and can then say why it failed.
	case err != nil:
	case o.dialer.version() != wireVersion:
		err = versionError(o.dialer.version())
	case o.dialer.to() != self:
		err = fmt.Errorf("it wants rank %d", o.dialer.to())
	}
	return o, err
}

// dialHandshake is the dialer's half. The key is the one that the peer has published.
func (e *Endpoint) dialHandshake(socket net.Conn, peer int, key []byte) (Conn, error) {
	c := Conn{Socket: socket, Peer: peer}
	o, err := e.greet(socket, peer)
	switch {
	case err != nil:
	case e.Key == nil:
		if _, err = socket.Write(e.proof(dialerRole, o)); err == nil {
			err = checkProof(socket, e.proof(listenerRole, o))
		}
	default:
		if err = e.secure(&c, tls.Client, key, o); err == nil {
			_, err = io.ReadFull(c.TLS, make([]byte, 1)) // A TLS client finishes before the server has looked at its key.
		}
	}
	return c, err
}

// acceptHandshake is the listener's half, but for the last write to the stream, which it returns.
func (e *Endpoint) acceptHandshake(ctx context.Context, socket net.Conn) (c Conn, last []byte, err error) {
	o, err := e.answer(socket)
	c = Conn{Socket: socket, Peer: o.dialer.from()}
	switch {
	case err != nil:
		return c, nil, err
	case e.Key != nil:
		err = e.acceptTLS(ctx, &c, o)
		return c, []byte{admitted}, err
	}
	if err = checkProof(socket, e.proof(dialerRole, o)); err == nil && e.isPeer(c.Peer) {
		return c, e.proof(listenerRole, o), nil
	}
	_, _ = socket.Write(make([]byte, sha256.Size)) // This only lets the dialer say why it failed.
	return c, nil, cmp.Or(err, errOtherJob)
}

func (e *Endpoint) acceptTLS(ctx context.Context, c *Conn, o opening) error {
	if !e.isPeer(c.Peer) {
		return errOtherJob
	}
	key, err := e.PeerKey(ctx, c.Peer)
	if err == nil {
		// When all ranks of a crowded host connect at once, their handshakes take long. A fixed limit
		// would have them all start again and again, so it grows with each that has run out.
		err = c.Socket.SetDeadline(time.Now().Add(e.Timeout * time.Duration(1+e.lateHandshakes.Load())))
	}
	if err == nil {
		err = e.secure(c, tls.Server, key, o)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		e.lateHandshakes.Add(1)
	}
	return err
}

// secure starts TLS with the holder of a key.
func (e *Endpoint) secure(c *Conn, side func(net.Conn, *tls.Config) *tls.Conn, key []byte, o opening) error {
	config, under := e.Key.config(key), c.Socket
	// The ends must agree on this name, so a change to a greeting on its way fails the handshake.
	config.NextProtos = []string{string(o.dialer[:]) + string(o.listener[:])}
	if e.UnderTLS != nil {
		under = e.UnderTLS(under)
	}
	c.TLS = side(under, config)
	return c.TLS.Handshake()
}

// breakTie decides whether an authenticated connection is the one that the pair keeps. The lower rank
// keeps the first that gets this far, whoever dialled it, and says so. No frame is sent before that,
// so none can be lost with the other connections.
func (e *Endpoint) breakTie(c Conn) (kept bool, err error) {
	verdict, claimed := []byte{discard}, &e.pair(c.Peer).claimed
	if !e.Peers.Precedes(c.Peer) {
		_, err := io.ReadFull(c.Stream(), verdict)
		return err == nil && verdict[0] == keep && !claimed.Swap(true), err
	}
	if !claimed.Swap(true) {
		verdict[0] = keep
	}
	// The claim stands even if this fails. The owner then finds the connection broken.
	_, _ = c.Stream().Write(verdict)
	return verdict[0] == keep, nil
}
