package tcp

import (
	"errors"

	"golang.org/x/sys/unix"
)

var errClosedByPeer = errors.New("closed from the other end")

// moved returns how many bytes a system call has moved. One that would have had to wait has moved none, and is no error.
func moved(n int, err error) (int, error) {
	switch errno, _ := err.(unix.Errno); { //nolint:errorlint // none is wrapped, and every idle poll comes here
	case err == nil:
		return n, nil
	case errno == unix.EAGAIN, errno == unix.EINTR, errno == unix.ENOBUFS:
		return 0, nil
	}
	return 0, err
}

// received is moved for a read.
func received(n int, err error) (int, error) {
	if n == 0 && err == nil {
		return 0, errClosedByPeer
	}
	return moved(n, err)
}
