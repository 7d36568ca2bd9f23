// Package cpu has the hints to the processor and the kernel that Go does not offer.
package cpu

// LineSize is the unit in which processors hand memory to each other.
const LineSize = 64

func firstN(n int) []int {
	cpus := make([]int, n)
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}
