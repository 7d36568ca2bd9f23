//go:build !linux || race

package tcp

import "golang.org/x/sys/unix"

// These calls tell the race detector which memory they touch, and that a read follows its write.
// Without that, ranks in one process that order their work by messages would seem to race.

// send sends a and then b, of which one may be empty.
func send(fd int, a, b []byte) (int, error) {
	switch {
	case len(b) == 0:
		return moved(unix.Write(fd, a))
	case len(a) == 0:
		return moved(unix.Write(fd, b))
	}
	return moved(unix.Writev(fd, [][]byte{a, b}))
}

func receive(fd int, room []byte) (int, error) { return received(unix.Read(fd, room)) }

func pollNow(fds []unix.PollFd) (int, error) { return moved(unix.Poll(fds, 0)) }
