package coll

// IsPolled reports whether Suspend would end this attempt.
func (c *Comm) IsPolled() bool { return c.polled }
