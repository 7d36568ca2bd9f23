//go:build !linux

package vader

import "errors"

func readProcess(int, []byte, uintptr) error  { return errors.ErrUnsupported }
func writeProcess(int, []byte, uintptr) error { return errors.ErrUnsupported }
