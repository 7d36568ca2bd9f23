package pmltest

import (
	"runtime"

	"github.com/starling-mpi/starling/pml"
)

// checkCloseWithoutFinalize has each rank close with no last exchange, while its peer may still be running.
func checkCloseWithoutFinalize(c comm) {
	checkClose(c)
	c.Barrier()
	c.Close()
	runtime.Goexit()
}

// checkClose leaves every kind of operation unfinished.
func checkClose(c comm) {
	peer := 1 - c.me
	for _, size := range sizeClasses {
		c.recv(size, pml.AnySource, 1)
		c.send(message{c.me, 2, size, 0}, peer, 0)
		c.send(message{c.me, 3, size, 0}, peer, pml.Sync)
		c.send(message{c.me, 4, size, 0}, peer, 0)
		c.probe(peer, 4, true)
	}
	c.catchUp(peer)

	// These match, and may be under way when the job ends.
	for range 8 {
		c.recv(large, peer, 5)
		c.send(message{c.me, 5, large, 0}, peer, 0)
	}
}
