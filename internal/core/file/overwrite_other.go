//go:build !linux

package file

import "os"

func mayOverwrite(*os.File) bool { return false }

func (*File) overwrite([]byte, int) bool { return false }
