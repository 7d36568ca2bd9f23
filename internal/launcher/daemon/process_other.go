//go:build !linux

package daemon

import (
	"errors"
	"syscall"
)

func rankAttributes(*int, bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func loosenTimers() {}

type binder struct{}

func (*binder) bind(cpus []int) error {
	if len(cpus) > 0 {
		return errors.ErrUnsupported
	}
	return nil
}

func (*binder) restore() {}

func (*node) listen() string { return "" }
func (*node) admit()         {}

func awaitEnd(int)           {}
func reserveDescriptors(int) {}
