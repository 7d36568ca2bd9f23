//go:build !purego

package op

import "golang.org/x/sys/cpu"

// usableSets lists what this processor runs, fastest last.
// GODEBUG=cpu.avx512f=off and cpu.avx2=off take a set away.
func usableSets() []instructionSet {
	if !cpu.X86.HasAVX2 {
		return nil
	}
	sets := []instructionSet{{"AVX2", 32, avx2Loops}}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ {
		sets = append(sets, instructionSet{"AVX512", 64, avx512Loops})
	}
	return sets
}
