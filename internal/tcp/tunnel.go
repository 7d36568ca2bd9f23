package tcp

import (
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

const (
	// A TLS record is a header, which ends with the length of the rest in two bytes (RFC 8446, 5.2).
	tlsHeaderSize = 5
	tlsMaxLength  = 1<<14 + 256

	// tlsPieceSize is an encrypted link's pieceSize. A piece stays in the cache while it is encrypted and
	// sent, and the peer decrypts one while the next is made. It holds the longest default frame.
	tlsPieceSize = 144 << 10

	// A look takes the lock of the socket, which the kernel needs to deliver a packet.
	pausesPerLook = 8
)

var (
	errDamaged        = errors.New("data was changed on its way")
	errNoRecord error = unix.EAGAIN // After a temporary error a tls.Conn can be read again.
)

func tlsLength(header []byte) int { return int(binary.BigEndian.Uint16(header[tlsHeaderSize-2:])) }

// A tunnel is the TLS layer of a link. The link makes the system calls itself, as few as in clear:
// crypto/tls would make one for each record, and allocates whenever it looks for one.
type tunnel struct {
	tls  *tls.Conn
	wire *wire

	sent    int // The kernel has taken this much of wire.out.
	covered int // wire.out stands for this many of the link's bytes.
}

// A wire is the connection under a tls.Conn. It gives that one record at a time, so no byte that has
// left the socket can lie there unseen by a poll.
type wire struct {
	net.Conn               // It is nil once the engine has the socket.
	timeout  time.Duration // It bounds the wait for the rest of a record during the handshake.
	fd       int
	buffers  *pool

	in    []byte // TLS has yet to read this part of a record.
	raw   []byte // It holds what has left the socket, or is nil.
	given int    // TLS has been given this much of raw.
	looks int    // Read may look this often for a record that has yet to come.
	err   error  // Such a look has met it.

	out []byte // It holds the unsent records, or is nil.
}

func (w *wire) Read(p []byte) (n int, err error) {
	switch {
	case len(w.in) > 0:
	case w.Conn != nil:
		if w.in, err = w.awaitRecord(); err != nil {
			return 0, err
		}
	case w.look():
		w.in = w.raw[w.given:][:w.recordSize()]
		w.given += len(w.in)
	default:
		return 0, errNoRecord
	}
	n = copy(p, w.in)
	w.in = w.in[n:]
	return n, nil
}

// recordSize returns the size of the next record, as far as that is known. One that is too long ends with its header,
// for which TLS refuses it.
func (w *wire) recordSize() int {
	if rest := w.raw[w.given:]; len(rest) >= tlsHeaderSize && tlsLength(rest) <= tlsMaxLength {
		return tlsHeaderSize + tlsLength(rest)
	}
	return tlsHeaderSize
}

func (w *wire) hasRecord() bool { return len(w.raw)-w.given >= w.recordSize() }

func (w *wire) isPartial() bool { return w.given < len(w.raw) && !w.hasRecord() }

// look spends looks until there is a record, and reports whether there is.
func (w *wire) look() bool {
	for ; !w.hasRecord(); w.looks-- {
		if w.looks <= 0 || w.err != nil {
			return false
		}
		var n int
		if n, w.err = w.receive(); n == 0 && w.looks > 1 {
			for range pausesPerLook {
				cpu.Pause()
			}
		}
	}
	return true
}

// receive makes one system call. TLS must have read all whole records.
func (w *wire) receive() (int, error) {
	if w.raw == nil {
		w.raw = w.buffers.get()
	} else if w.given > 0 {
		w.raw, w.given = append(w.raw[:0], w.raw[w.given:]...), 0
	}
	room := w.raw[len(w.raw):cap(w.raw)]
	n, err := receive(w.fd, room[:min(len(room), tlsPieceSize+tlsMaxLength)])
	w.raw = w.raw[:len(w.raw)+n]
	return n, err
}

func (w *wire) awaitRecord() ([]byte, error) {
	header := make([]byte, tlsHeaderSize)
	if _, err := io.ReadFull(w.Conn, header); err != nil {
		return nil, err
	}
	// The handshake's records are short, so even a peer that is stopped has sent all of one or none.
	defer tcpconn.AfterRunningFor(w.timeout, func() { w.Close() })()
	record := slices.Concat(header, make([]byte, tlsLength(header)))
	_, err := io.ReadFull(w.Conn, record[tlsHeaderSize:])
	return record, err
}

// Write never refuses once the engine has the socket, since TLS could not go on after that.
func (w *wire) Write(p []byte) (int, error) {
	if w.Conn != nil {
		return w.Conn.Write(p)
	}
	w.out = append(w.out, p...)
	return len(p), nil
}

// send is the function of that name for an encrypted link. It counts no byte as sent until the
// kernel has all that was encrypted with it, so until then each call must start with the same bytes.
func (t *tunnel) send(a, b []byte) (int, error) {
	buffers := t.wire.buffers
	if t.wire.out == nil {
		t.wire.out, t.covered = buffers.get(), len(a)+len(b)
		for _, part := range [...][]byte{a, b} {
			if len(part) == 0 {
				continue
			}
			if _, err := t.tls.Write(part); err != nil {
				return 0, err
			}
		}
	}
	n, err := send(t.wire.fd, t.wire.out[t.sent:], nil)
	if t.sent += n; t.sent < len(t.wire.out) {
		return 0, err
	}
	buffers.put(t.wire.out)
	t.wire.out, t.sent = nil, 0
	return t.covered, nil
}

// read decrypts into room. TLS gives out none of a record before it has checked all.
func (t *tunnel) read(room []byte) (int, error) {
	n, err := t.tls.Read(room)
	if err != nil && !errors.Is(err, errNoRecord) {
		return 0, fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return n, nil
}

// peek decrypts the next record, if that comes within so many looks and is sure to fit, and returns the looks that are left.
//
// A caller that can afford many looks makes them from within TLS, which has thus done a part of its work by the
// time that the record comes. It allocates for that even if none does.
func (t *tunnel) peek(room []byte, looks int) (n, left int, err error) {
	w := t.wire
	if len(room) < tlsMaxLength {
		return 0, 0, nil
	}
	if w.looks = looks; looks > 1 || w.look() {
		n, err = t.read(room)
	}
	left, w.looks = w.looks, 0
	return n, left, cmp.Or(err, w.err)
}

// decryptAll passes on what the whole records hold.
func (l *Link) decryptAll() error {
	w := l.tunnel.wire
	for more := false; (more || w.hasRecord()) && l.source.engine.Err() == nil; {
		room := l.inbox.room(w.buffers)
		n, err := l.tunnel.read(room)
		if err == nil {
			err = l.inbox.filled(n, l)
		}
		if err != nil {
			return err
		}
		more = n == len(room)
	}
	if w.raw != nil && w.given == len(w.raw) {
		w.buffers.put(w.raw)
		w.raw, w.given = nil, 0
	}
	return nil
}

// askForPadding has the peer send enough to fill any record, if one is incomplete.
//
// If a record's length is raised on its way, the receiver waits for bytes that were never sent, and
// cannot tell that from a sender that was stopped in mid-record. A stopped peer leaves the request
// unanswered, whereas after a change TLS gets to check the record and fails. The request is padded
// too, in case the other direction is in the same state.
func (l *Link) askForPadding() {
	if l.tunnel != nil && l.tunnel.wire.isPartial() {
		l.pad(paddingRequest)
	}
}

// pad sends padding that starts with a word, unless other bytes are about to go.
func (l *Link) pad(first uint32) {
	if l.out != nil || l.streaming {
		return
	}
	l.out = binary.LittleEndian.AppendUint32(l.source.buffers.get(), first)
	for len(l.out) < tlsMaxLength {
		l.out = binary.LittleEndian.AppendUint32(l.out, padding)
	}
	l.scheduleIfNeeded()
}
