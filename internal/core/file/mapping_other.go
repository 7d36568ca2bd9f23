//go:build !linux

package file

import "os"

func isLocal(*os.File) bool { return false }

func (*File) mapped(direction, int, int, func([]byte)) bool { return false }
