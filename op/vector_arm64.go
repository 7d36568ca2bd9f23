//go:build !purego

package op

// usableSets needs no test of the processor: Go itself requires NEON.
func usableSets() []instructionSet { return []instructionSet{{"NEON", 16, neonLoops}} }
