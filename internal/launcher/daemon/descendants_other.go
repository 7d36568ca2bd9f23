//go:build !linux

package daemon

import "syscall"

// Other systems tell only of process groups.

type mark uint64

func newMark(bool) mark       { return 0 }
func (mark) pattern() string  { return "none" }
func (mark) put(int) mark     { return 0 }
func (mark) processes() []int { return nil }

func withDescendants(pids ...int) []int { return pids }

func handles(int, syscall.Signal) bool { return false }
func ignores(int, syscall.Signal) bool { return false }
func isPython(int) bool                { return false }
func watch(int) int                    { return -1 }
