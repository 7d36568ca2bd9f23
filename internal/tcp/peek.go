package tcp

// A peek may last microseconds, so a rank that only peeks would seem to have stopped polling. It polls after so many,
// or after half as many if it has just sent, when nobody waits for it.
const peeksPerPoll = 24

// Peek returns the peer's next frame, or nil if there is none after so many looks. With Consume, it makes the
// Link a btl.Peeker. Whatever else it reads waits in the inbox for the next poll.
func (l *Link) Peek(looks int) []byte {
	s := l.source
	if l.fd < 0 || len(l.inbox.landing) > 0 {
		return nil
	}
	if len(s.pending) > 0 || s.blocked > 0 { // The frame may be the answer to one that has yet to leave.
		looks = min(looks, 1)
	}
	if s.peeks++; s.peeks >= peeksPerPoll {
		s.engine.PollSoon()
	}
	if !l.peeked {
		l.peeked, s.peeked = true, append(s.peeked, l)
	}
	frame, incomplete := l.inbox.first(s.buffers.maxFrame)
	for ; incomplete && looks > 0 && l.readErr == nil; looks-- {
		var n int
		if room := l.inbox.room(&s.buffers); l.tunnel == nil {
			n, l.readErr = receive(l.fd, room)
		} else {
			n, looks, l.readErr = l.tunnel.peek(room, looks)
		}
		if n > 0 {
			l.inbox.extend(n)
			s.noteRead(l)
			frame, incomplete = l.inbox.first(s.buffers.maxFrame)
		}
	}
	return frame
}

// Consume drops the frame that Peek has returned.
func (l *Link) Consume() { l.inbox.dropFirst() }

// catchUp passes on what Peek has left, and reports whether there was anything.
func (l *Link) catchUp() bool {
	l.peeked = false
	found := l.inbox.taken < len(l.inbox.buffer) || l.readErr != nil || l.tunnel != nil && l.tunnel.wire.hasRecord()
	err := l.inbox.filled(0, l)
	if err == nil && l.tunnel != nil {
		err = l.decryptAll()
	}
	if err == nil {
		err = l.readErr
	}
	if err != nil {
		l.fail(err)
	}
	return found
}

func (s *source) catchUp() (events int) {
	for _, l := range s.peeked {
		if l.peeked && l.fd >= 0 && s.engine.Err() == nil && l.catchUp() {
			events++
		}
	}
	s.peeked = s.peeked[:0]
	return events
}
