package tcp

import (
	"encoding/binary"
	"fmt"
)

const (
	// batchSize is how many bytes of frames are worth a system call of their own.
	batchSize = 32 << 10
	// pieceSize bounds one system call, and so the time for which a poll holds the lock. A quarter
	// of it makes long messages a tenth slower.
	pieceSize = 1 << 20
)

// A Link carries frames to and from one peer. It is a btl.Streamer and a btl.Peeker, and needs the engine's lock.
type Link struct {
	source *source
	peer   int
	fd     int     // It is -1 until there is a connection, and once that is lost.
	remote string  // It is the peer's address, once there has been a connection.
	tunnel *tunnel // It is nil if frames go in clear.
	piece  int     // It is pieceSize or tlsPieceSize.

	out          []byte // It holds the committed records, or is nil.
	sent         int    // The kernel has taken this much of out.
	reserved     int    // A frame of this length is being written after out.
	body         []byte // This rest of a streamed body follows out.
	streaming    bool   // The Sink has yet to get the body back.
	refused      bool   // Reserve has returned nil, so Sink.Writable must follow.
	disconnected bool   // The peer has died, so no connection is attached any more.
	blocked      bool   // The kernel's buffer is full, and the poller will say when that ends.
	scheduled    bool   // The link is in source.pending.
	writeErr     error  // The next poll reports it.
	burst        burst

	inbox    inbox
	reads    int   // It has received this often since the poller last began to watch it.
	busy     bool  // The link is in source.busy.
	peeked   bool  // Peek may have left something, and the link is in source.peeked.
	readErr  error // Peek has met it, and the next poll reports it.
	liveness liveness
}

// Reserve returns room for a frame of n bytes, or nil if the link is full.
func (l *Link) Reserve(n int) []byte {
	if l.fd < 0 || l.streaming {
		l.refused = true
		return nil
	}
	if l.out == nil {
		l.out = l.source.buffers.get()
	}
	start := len(l.out) + lengthSize
	if start+n+bodyLengthSize > cap(l.out) {
		l.refused = true
		return nil
	}
	l.reserved = n
	return l.out[start : start+n : start+n]
}

// Commit sends the frame just reserved. With more it may wait for the next poll. The answers to what a poll
// delivers leave together, at its end.
func (l *Link) Commit(more bool) {
	l.endRecord(0)
	if hold := l.source.delivering || more && l.burst.add(l.source.polls); !hold || len(l.out)-l.sent >= batchSize {
		l.write()
	}
	l.scheduleIfNeeded()
	if l.source.peeks >= peeksPerPoll/2 {
		l.source.engine.PollSoon()
	}
}

// Stream sends the frame just reserved as the head of body, which it borrows until Sink.Streamed.
func (l *Link) Stream(body []byte) {
	l.endRecord(streamedBit)
	l.out = binary.LittleEndian.AppendUint64(l.out, uint64(len(body)))
	l.body, l.streaming = body, true
	l.write()
	l.scheduleIfNeeded()
}

func (l *Link) endRecord(flags uint32) {
	l.out = binary.LittleEndian.AppendUint32(l.out, uint32(l.reserved)|flags)
	l.out = l.out[:len(l.out)+l.reserved]
}

func (l *Link) hasUnsent() bool { return l.sent < len(l.out) || len(l.body) > 0 }

// write sends at most one piece. It sends none once a read has failed, as TLS may have left an alert in the tunnel.
func (l *Link) write() {
	if l.blocked || l.writeErr != nil || l.readErr != nil || !l.hasUnsent() {
		return
	}
	l.source.quietPolls = 0
	records, piece := l.out[l.sent:], l.body[:min(len(l.body), l.piece)]
	var n int
	var full bool
	if len(records) > l.piece {
		records, piece = records[:l.piece], nil
	}
	if l.tunnel != nil {
		n, l.writeErr = l.tunnel.send(records, piece)
		full = n == 0
	} else {
		n, l.writeErr = send(l.fd, records, piece)
		full = n < len(records)+len(piece)
	}
	if l.writeErr != nil {
		return
	}
	l.dropSent(n)
	if full {
		l.setBlocked(true)
	}
}

// dropSent lets go of n bytes that the kernel has taken.
func (l *Link) dropSent(n int) {
	ofRecords := min(n, len(l.out)-l.sent)
	if l.sent += ofRecords; l.out != nil && l.sent == len(l.out) {
		l.source.buffers.put(l.out)
		l.out, l.sent = nil, 0
	}
	l.body = l.body[n-ofRecords:]
}

func (l *Link) setBlocked(blocked bool) {
	l.source.watchAgain(l)
	l.blocked = blocked
	if blocked {
		l.source.blocked++
	} else {
		l.source.blocked--
	}
	if err := l.source.poller.WatchWrites(l.fd, blocked); err != nil {
		l.writeErr = err
	}
}

// scheduleIfNeeded sees to it that the next poll calls advance, if that has anything to do.
func (l *Link) scheduleIfNeeded() {
	needed := l.writeErr != nil || !l.blocked && (l.hasUnsent() || l.streaming || l.refused)
	if needed && !l.scheduled && l.fd >= 0 {
		l.scheduled = true
		l.source.pending = append(l.source.pending, l)
	}
}

// advance sends some more, and tells the Sink if that was the last of it.
func (l *Link) advance() {
	l.burst.end()
	l.write()
	switch {
	case l.writeErr != nil:
		l.source.env.Fail(l.peer, l.blame(l.writeErr))
		l.hangUp(l.writeErr) // A broken pipe must not lose what the peer had sent.
	case l.hasUnsent():
	case l.streaming:
		l.body, l.streaming, l.refused = nil, false, false
		l.source.sink.Streamed(l.peer)
	case l.refused:
		l.refused = false
		l.source.sink.Writable(l.peer)
	}
	l.scheduleIfNeeded()
}

// read makes one system call, and reports whether anything came of it.
func (l *Link) read() bool {
	if l.peeked && l.catchUp() || l.fd < 0 {
		return true
	}
	var n int
	var err error
	if l.tunnel == nil {
		if n, err = receive(l.fd, l.inbox.room(&l.source.buffers)); err == nil {
			err = l.inbox.filled(n, l)
		}
	} else if n, err = l.tunnel.wire.receive(); err == nil {
		err = l.decryptAll()
	}
	if err != nil {
		l.fail(err)
	}
	return n > 0 || err != nil
}

func (l *Link) attach(fd int, remote string, t *tunnel) {
	if l.disconnected {
		return
	}
	l.fd, l.remote, l.tunnel, l.piece = fd, remote, t, pieceSize
	if t != nil {
		l.piece, t.wire.fd, t.wire.buffers = tlsPieceSize, fd, &l.source.buffers
	}
	l.source.sockets[fd] = l
	if err := l.source.poller.Add(fd); err != nil {
		l.fail(err)
	}
	l.scheduleIfNeeded()
}

// hangUp reads what is left in the socket, unless the engine has stopped, and fails the link.
func (l *Link) hangUp(cause error) {
	for l.fd >= 0 && l.source.engine.Err() == nil && l.read() {
		continue
	}
	if l.fd >= 0 {
		l.fail(cause)
	}
}

// fail leaves the link full for good. The engine may go on, as Env.Fail does nothing in the last
// step of Finalize.
func (l *Link) fail(cause error) {
	s := l.source
	s.poller.Remove(l.fd)
	delete(s.sockets, l.fd)
	if s.recent == l {
		s.recent = nil
	}
	s.forgetBusy(l)
	if l.blocked {
		s.blocked--
	}
	l.fd, l.blocked = -1, false
	s.env.Fail(l.peer, l.blame(cause))
}

func (l *Link) blame(cause error) error {
	return fmt.Errorf("TCP connection with %s: %w", l.remote, cause)
}

func (l *Link) failUnlessConnected(cause error) {
	if l.remote == "" {
		l.source.env.Fail(l.peer, cause)
	}
}
