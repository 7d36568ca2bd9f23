// Package scale tests jobs of hundreds of processes and of a thousand goroutines: their results, and
// that a rank pays nothing for peers that it does not use.
package scale
