package mpi

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
)

// A Status describes a message that was received or probed.
type Status struct {
	Source int // It is the sender's rank, or ProcNull.
	Tag    int // It is the message's tag, or AnyTag if the Source is ProcNull.
	Bytes  int // It counts the data, and not the gaps.
	Count  int // It counts whole elements of dst's type, and is Undefined for a probe.
}

// CountOf returns how many T a message holds, or Undefined if that is not a whole number.
func CountOf[T any](s Status) int {
	n, err := core.WholeElements(s.Bytes, datatype.Of[T]())
	if err != nil {
		return Undefined
	}
	return n
}

// Recv waits for a message from a rank or AnySource, with a tag or AnyTag, and puts it in dst. The
// message may be shorter than dst; a longer one is ErrTruncated.
func (c *Comm) Recv(dst Buffer, from, tag int) (Status, error) { return c.core().Recv(dst, from, tag) }

// Irecv starts a Recv. dst must not be touched until the Request is complete.
func (c *Comm) Irecv(dst Buffer, from, tag int) Request {
	return Request(c.core().Irecv(dst, from, tag))
}

// Sendrecv is a Send and a Recv at once, so a ring or an exchange of them cannot hang. dst may be
// src, or overlap it.
func (c *Comm) Sendrecv(dst Buffer, from, recvTag int, src Buffer, to, sendTag int) (Status, error) {
	return c.core().Sendrecv(dst, from, recvTag, src, to, sendTag)
}
