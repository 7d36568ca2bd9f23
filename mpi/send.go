package mpi

// Send sends src to a rank, and returns when src may be reused. A small message leaves at once, but
// a large one waits for its receive: two ranks that both Send before they Recv may hang. Sendrecv
// and Isend are safe.
func (c *Comm) Send(src Buffer, to, tag int) error { return c.core().Send(src, to, tag) }

// Ssend is Send, but returns only once a receive has taken the message.
func (c *Comm) Ssend(src Buffer, to, tag int) error { return c.core().Ssend(src, to, tag) }

// Isend starts a Send. src must not change until the Request is complete.
func (c *Comm) Isend(src Buffer, to, tag int) Request { return Request(c.core().Isend(src, to, tag)) }

// Issend starts an Ssend. src must not change until the Request is complete.
func (c *Comm) Issend(src Buffer, to, tag int) Request { return Request(c.core().Issend(src, to, tag)) }
