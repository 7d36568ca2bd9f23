//go:build !linux || race

package tcp

import "errors"

// A pipe would pass pages to a socket, which only Linux can, and which the race detector could not follow.
type pipe struct{}

func (*pipe) works() bool { return false }
func (*pipe) close()      {}
func (*pipe) forget(int)  {}

func (*pipe) send(int, []byte, []byte) (int, bool, error) { return 0, false, errors.ErrUnsupported }

func cork(int, bool) error { return errors.ErrUnsupported }
