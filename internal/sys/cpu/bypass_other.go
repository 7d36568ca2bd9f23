//go:build !amd64 || race

package cpu

// CanBypass says whether CopyBypassing differs from copy.
const CanBypass = false

// CopyBypassing is copy. Only amd64 has another way, which the race detector would not see.
func CopyBypassing(dst, src []byte) { copy(dst, src) }

// StartBypassing is copy too.
func StartBypassing(dst, src []byte) { copy(dst, src) }

// FinishBypassing has nothing to wait for.
func FinishBypassing() {}
