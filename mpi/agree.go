package mpi

// Agree is collective. It returns nil on all ranks if all passed nil. Otherwise all get an error with the
// rank and the text of the lowest one that failed; on a rank that passed an error, it wraps that one too.
//
// Use it after a step that can fail on some ranks only, so that none goes on to wait for one that has given up.
func (c *Comm) Agree(err error) error { return c.core().AgreeOn(err) }
