package tcp

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tlspin"
	"github.com/starling-mpi/starling/mca"
)

// Encrypt is the parameter from which every Mesh takes its Config.Encrypt.
var Encrypt = mca.Enum("btl_tcp_encrypt", encryptAuto,
	"which TCP connections, psm2sim's too, are encrypted with TLS: those between hosts, all, or none",
	mca.Choice{Number: -1, Name: encryptAuto}, mca.Choice{Number: 1, Name: encryptAlways}, mca.Choice{Number: 0, Name: encryptNever}).
	Agreed().Level(2)

const encryptAuto, encryptAlways, encryptNever = "auto", "always", "never"

// encrypts reports whether the frames to and from a peer are encrypted.
func (m *Mesh) encrypts(peer int) bool {
	return m.config.Encrypt == encryptAlways || m.config.Encrypt != encryptNever && !m.env.SharesLoopback(peer)
}

// makeKey gives the Mesh a key if it has anything to encrypt, which is so on all ranks or on none.
//
// Such a Mesh takes no proof by the job's secret, which may have crossed the network in clear. Even
// the ranks of one host prove themselves by TLS, and only then go on without it. So claiming to be
// one of them gets nobody a clear connection.
func (m *Mesh) makeKey() {
	for peer := 0; peer < m.env.Size() && m.key == nil; peer++ {
		if m.encrypts(peer) {
			m.key = tlspin.NewKey()
		}
	}
}

// A connection is a socket whose other end has proved itself.
type connection struct {
	*net.TCPConn
	peer   int
	tunnel *tunnel // It is nil if frames go in clear.
}

func (c connection) stream() io.ReadWriter {
	if c.tunnel != nil {
		return c.tunnel.tls
	}
	return c.TCPConn
}

// dialHandshake is the dialer's half of the handshake. The key is the one that the peer has published.
func (m *Mesh) dialHandshake(conn *net.TCPConn, peer int, key []byte) (connection, error) {
	c := connection{TCPConn: conn, peer: peer}
	if m.key == nil {
		return c, m.self.dialHandshake(conn, peer)
	}
	opening, err := m.self.greet(conn, peer)
	if err != nil {
		return c, err
	}
	if err := m.secure(&c, tls.Client, key, opening); err != nil {
		return c, err
	}
	// A TLS client finishes before the server has looked at its key.
	_, err = io.ReadFull(c.stream(), make([]byte, 1))
	return c, err
}

// acceptHandshake is the listener's half, but for the last write to the stream, which it returns.
func (m *Mesh) acceptHandshake(conn *net.TCPConn) (c connection, last []byte, err error) {
	c.TCPConn = conn
	if m.key == nil {
		c.peer, last, err = m.self.acceptHandshake(conn)
		return c, last, err
	}
	opening, err := m.self.answer(conn)
	if err != nil {
		return c, nil, err
	}
	if c.peer = opening.dialer.from(); !m.self.isPeer(c.peer) {
		return c, nil, errOtherJob
	}
	theirs, err := m.fetchModexEntry(m.ctx, c.peer)
	if err == nil {
		// When all ranks of a crowded host connect at once, their handshakes take long. A fixed limit
		// would have them all start again and again, so it grows with each that has run out.
		err = conn.SetDeadline(time.Now().Add(m.config.Timeout * time.Duration(1+m.lateHandshakes.Load())))
	}
	if err == nil {
		err = m.secure(&c, tls.Server, theirs.key, opening)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		m.lateHandshakes.Add(1)
	}
	return c, []byte{admitted}, err
}

// secure gives c a tunnel to the holder of a key.
func (m *Mesh) secure(c *connection, side func(net.Conn, *tls.Config) *tls.Conn, key []byte, o opening) error {
	config := m.key.Config(key)
	// The ends must agree on this name, so a change to a greeting on its way fails the handshake.
	config.NextProtos = []string{string(o.dialer[:]) + string(o.listener[:])}
	c.tunnel = &tunnel{wire: wire{Conn: c.TCPConn, timeout: m.config.Timeout}}
	c.tunnel.tls = side(&c.tunnel.wire, config)
	err := c.tunnel.tls.Handshake()
	if errors.Is(err, tlspin.ErrWrongKey) {
		return errOtherJob
	}
	return err
}
