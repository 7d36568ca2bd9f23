//go:build !linux || race

package tcp

import "golang.org/x/sys/unix"

// These calls tell the race detector which memory they touch, and that a read follows its write.
// Without that, ranks in one process that order their work by messages would seem to race.

// send sends a and then b, of which one may be empty.
func send(fd int, a, b []byte) (n int, err error) {
	switch {
	case len(b) == 0:
		n, err = unix.Write(fd, a)
	case len(a) == 0:
		n, err = unix.Write(fd, b)
	default:
		n, err = unix.Writev(fd, [][]byte{a, b})
	}
	return max(n, 0), err
}

func receive(fd int, room []byte) (int, error) {
	n, err := unix.Read(fd, room)
	return max(n, 0), err
}
