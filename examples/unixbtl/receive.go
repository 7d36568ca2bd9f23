package unixbtl

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"io"
)

func (m *module) accept() {
	for {
		conn, err := m.listener.Accept()
		if err != nil {
			m.lose(m.env.Rank(), err) // After Close nobody polls, so this is not heard.
			return
		}
		m.goroutines.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(m.ctx, func() { conn.Close() })()
			r := bufio.NewReader(conn)
			if peer, ok := m.identify(r); ok {
				m.lose(peer, m.receive(peer, r))
			}
		})
	}
}

// identify returns false for a stranger.
func (m *module) identify(r io.Reader) (peer int, ok bool) {
	ticket := make([]byte, len(m.ticket))
	if _, err := io.ReadFull(r, ticket); err != nil || subtle.ConstantTimeCompare(ticket, []byte(m.ticket)) != 1 {
		return 0, false
	}
	peer, err := readNumber(r)
	return peer, err == nil && peer < m.env.Processes()
}

// receive posts a peer's frames until the connection ends.
func (m *module) receive(peer int, r io.Reader) error {
	for {
		n, err := readNumber(r)
		if err != nil {
			return err
		}
		if n > maxFrame {
			return fmt.Errorf("a frame of %d bytes is over the limit of %d", n, maxFrame)
		}
		frame := make([]byte, n)
		if _, err := io.ReadFull(r, frame); err != nil {
			return err
		}
		m.post(func() { m.sink.Deliver(peer, frame) })
	}
}

func readNumber(r io.Reader) (int, error) {
	var n uint32
	err := binary.Read(r, binary.LittleEndian, &n)
	return int(n), err
}
