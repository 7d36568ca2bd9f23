//go:build !linux

package proc

import "syscall"

// Parent takes the leader of a process's group for its parent, and returns 0 if there is none.
func Parent(pid int) int {
	if group, err := syscall.Getpgid(pid); err == nil && group != pid {
		return group
	}
	return 0
}
