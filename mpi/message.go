package mpi

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A Message is matched, and only its holder can receive it.
type Message struct {
	Status

	message core.Message
}

func (m *Message) core() *core.Message {
	if m == nil {
		return &core.Message{}
	}
	return &m.message
}

// Comm returns the communicator that the message has come on, of which Source is a rank.
func (m *Message) Comm() *Comm { return (*Comm)(m.core().Comm()) }

// Recv receives the message. If dst is no valid buffer, the message is still there to receive.
func (m *Message) Recv(dst Buffer) (Status, error) { return m.core().Recv("Message.Recv", dst) }

// Irecv starts a Recv. dst must not be touched until the Request is complete.
func (m *Message) Irecv(dst Buffer) Request { return Request(m.core().Irecv(dst)) }

// RecvAppend receives a message of any length and appends it to dst. A message that is not a whole
// number of T is ErrBuffer, and is still there to receive.
func RecvAppend[T any](c *Comm, dst []T, from, tag int) ([]T, Status, error) {
	m, err := c.core().Claim("RecvAppend", datatype.Of[T](), from, tag)
	if err != nil {
		return dst, Status{}, err
	}
	return appendMessage("RecvAppend", dst, &m)
}

// AppendMessage receives a matched message and appends it to dst. A message that is not a whole
// number of T is ErrBuffer, and is still there to receive.
func AppendMessage[T any](dst []T, m *Message) ([]T, error) {
	dst, _, err := appendMessage("AppendMessage", dst, m.core())
	return dst, err
}

func appendMessage[T any](name string, dst []T, m *core.Message) ([]T, Status, error) {
	n, err := m.Elements(name, datatype.Of[T]())
	if err != nil {
		return dst, Status{}, err
	}
	grown := cpu.GrowPreemptible(dst, n)[:len(dst)+n]
	status, err := m.Recv(name, Slice(grown[len(dst):]))
	if err != nil {
		return dst, status, err
	}
	return grown, status, nil
}
