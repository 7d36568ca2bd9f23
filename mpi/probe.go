package mpi

import "context"

// Probe waits for a message that Recv would match, and leaves it to be received. Another goroutine
// may be first to do that; Mprobe rules it out. When ctx ends first, the error matches ctx.Err().
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	return c.core().Probe(ctx, from, tag)
}

// Iprobe is Probe without waiting. It reports whether there is a message.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) { return c.core().Iprobe(from, tag) }

// Mprobe waits for a message that Recv would match, and takes it. When ctx ends first, the error
// matches ctx.Err() and nothing is taken.
func (c *Comm) Mprobe(ctx context.Context, from, tag int) (*Message, error) {
	m, err := c.core().Mprobe(ctx, from, tag)
	if err != nil {
		return nil, err
	}
	return &Message{m.Status, m}, nil
}

// Improbe is Mprobe without waiting. It returns nil when nothing matches.
func (c *Comm) Improbe(from, tag int) (*Message, error) {
	m, found, err := c.core().Improbe(from, tag)
	if !found {
		return nil, err
	}
	return &Message{m.Status, m}, nil
}
