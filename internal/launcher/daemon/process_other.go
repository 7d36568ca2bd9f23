//go:build !linux

package daemon

import (
	"errors"
	"syscall"
)

func rankAttributes(*int, bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func raiseTimerSlack() {}

type binder struct{}

func (*binder) bind(cpus []int) error {
	if len(cpus) > 0 {
		return errors.ErrUnsupported
	}
	return nil
}

func (*binder) restore() {}

func (*daemon) listen() string { return "" }
func (*daemon) acceptRejoins() {}

func awaitEnd(int)           {}
func reserveDescriptors(int) {}
