package unixbtl

import (
	"context"
	"encoding/binary"
	"net"
)

// A connection carries bytes one way: the receiver's ticket, the sender's rank, and then each frame
// after its length. Numbers take four bytes.
const numberSize = 4

type endpoint struct {
	queue  chan []byte
	packet []byte // It holds the length, and the frame that is being written.
}

func (e *endpoint) Reserve(n int) []byte {
	if len(e.queue) == cap(e.queue) {
		return nil
	}
	e.packet = make([]byte, numberSize+n)
	binary.LittleEndian.PutUint32(e.packet, uint32(n))
	return e.packet[numberSize:]
}

// Commit cannot block: Reserve saw room, and nobody else adds to the queue.
func (e *endpoint) Commit(bool) { e.queue <- e.packet }

// send writes what is queued for a peer, until that fails or the module closes.
func (m *module) send(peer int, queue chan []byte) error {
	socket, err := m.env.Get(peer, socketKey)
	if err != nil {
		return err
	}
	ticket, err := m.env.Get(peer, ticketKey)
	if err != nil {
		return err
	}
	conn, err := net.Dial("unix", string(socket))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(m.ctx, func() { conn.Close() })()

	packet := binary.LittleEndian.AppendUint32(append([]byte{}, ticket...), uint32(m.env.NumberAt(peer)))
	for {
		if _, err := conn.Write(packet); err != nil {
			return err
		}
		// A queue that was full gets empty in the end, so this comes after every refusal.
		if len(queue) == 0 {
			m.post(func() { m.sink.Writable(peer) })
		}
		select {
		case packet = <-queue:
		case <-m.ctx.Done():
			return m.ctx.Err()
		}
	}
}
