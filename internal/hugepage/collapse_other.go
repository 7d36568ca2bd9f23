//go:build !linux

package hugepage

func newCollapser() func(frame uintptr) bool { return nil }
