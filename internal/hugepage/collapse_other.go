//go:build !linux

package hugepage

func collapse(uintptr) bool { return false }
