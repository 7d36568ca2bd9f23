package core

// Describe returns what c's rank would tell a launcher about its waits.
func (c *Comm) Describe() string { return c.session.describe() }
