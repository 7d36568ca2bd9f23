package core

// Program numbers this rank's program on the launcher's command line, from 0.
func (c *Comm) Program() int {
	if conn := c.orNull().session.conn; conn != nil {
		return conn.Program()
	}
	return Undefined
}
