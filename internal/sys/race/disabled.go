//go:build !race

// Package race tells code that it runs under the race detector.
package race

// Enabled reports whether the race detector is on.
const Enabled = false
