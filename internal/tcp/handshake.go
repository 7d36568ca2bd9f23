package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A connection opens like this, and carries frames only after the last line:
//
//	dialer   → greeting: magic, version, its rank, the rank that it wants, a random challenge
//	listener → greeting
//	if the job encrypts any connection:
//		both     → a TLS handshake, in which each accepts only the key that the other has published
//		listener → one byte: the dialer is admitted
//	otherwise:
//		dialer   → proof: an HMAC of both greetings under the job's secret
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

// An identity is what a rank proves.
type identity struct {
	rank, size int
	secret     [32]byte
	purpose    string
}

func (id *identity) isPeer(rank int) bool { return rank < id.size && rank != id.rank }

// An opening is the two greetings of a connection.
type opening struct{ dialer, listener greeting }

func (id *identity) proof(role byte, o opening) []byte {
	mac := hmac.New(sha256.New, id.secret[:])
	mac.Write([]byte{role})
	mac.Write(o.dialer[:])
	mac.Write(o.listener[:])
	mac.Write([]byte(id.purpose))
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
func (id *identity) greet(conn io.ReadWriter, peer int) (o opening, err error) {
	o.dialer = newGreeting(id.rank, peer)
	if _, err := conn.Write(o.dialer[:]); err != nil {
		return o, err
	}
	switch o.listener, err = readGreeting(conn); {
	case err != nil:
	case o.listener.version() != wireVersion:
		err = versionError(o.listener.version())
	case o.listener.from() != peer || o.listener.to() != id.rank:
		err = fmt.Errorf("some job's rank %d is there", o.listener.from())
	}
	return o, err
}

// answer exchanges greetings, as the listener.
func (id *identity) answer(conn io.ReadWriter) (o opening, err error) {
	if o.dialer, err = readGreeting(conn); err != nil {
		return o, err
	}
	o.listener = newGreeting(id.rank, o.dialer.from())
	switch _, err = conn.Write(o.listener[:]); { // Even the wrong dialer gets it, and can then say why it failed.
	case err != nil:
	case o.dialer.version() != wireVersion:
		err = versionError(o.dialer.version())
	case o.dialer.to() != id.rank:
		err = fmt.Errorf("it wants rank %d", o.dialer.to())
	}
	return o, err
}

// dialHandshake is the dialer's half of the handshake by the job's secret.
func (id *identity) dialHandshake(conn io.ReadWriter, peer int) error {
	o, err := id.greet(conn, peer)
	if err != nil {
		return err
	}
	if _, err := conn.Write(id.proof(dialerRole, o)); err != nil {
		return err
	}
	return checkProof(conn, id.proof(listenerRole, o))
}

// acceptHandshake is the listener's half, but for the last write: it returns the proof to send.
func (id *identity) acceptHandshake(conn io.ReadWriter) (peer int, proof []byte, err error) {
	o, err := id.answer(conn)
	if err != nil {
		return 0, nil, err
	}
	peer = o.dialer.from()
	err = checkProof(conn, id.proof(dialerRole, o))
	if err == nil && !id.isPeer(peer) {
		err = errOtherJob
	}
	if err != nil {
		_, _ = conn.Write(make([]byte, sha256.Size)) // This only lets the dialer say why it failed.
		return 0, nil, err
	}
	return peer, id.proof(listenerRole, o), nil
}

// breakTie decides whether an authenticated connection is the one that the pair keeps. The lower rank
// keeps the first that gets this far, whoever dialled it, and says so. No frame is sent before that,
// so none can be lost with the other connections.
func (id *identity) breakTie(conn io.ReadWriter, peer int, claim func(peer int) bool) (kept bool, err error) {
	verdict := []byte{discard}
	if id.rank > peer {
		_, err := io.ReadFull(conn, verdict)
		return err == nil && verdict[0] == keep && claim(peer), err
	}
	if claim(peer) {
		verdict[0] = keep
	}
	// The claim stands even if this fails. The engine then finds the connection broken.
	_, _ = conn.Write(verdict)
	return verdict[0] == keep, nil
}
