//go:build !linux

package hugepage

type collapser struct{}

func (*collapser) collapse(uintptr) bool { return false }
