//go:build !linux

package topology

// Discover describes the CPUs that this process may run on.
func Discover() Topology { return unbindable() }
