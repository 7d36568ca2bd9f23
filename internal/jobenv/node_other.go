//go:build !linux

package jobenv

import "errors"

// nodeLinks need Linux. Elsewhere each process is a node of its own, and has nobody to link to.
type nodeLinks struct{}

func canShareMemory() bool { return false }

func listenOnNode(*Env) (*nodeLinks, error) { return nil, errors.ErrUnsupported }
func (*nodeLinks) share([]int, string, int) segmentResult {
	return segmentResult{err: errors.ErrUnsupported}
}
func (*nodeLinks) process(int) (int, error) { return 0, errors.ErrUnsupported }
func (*nodeLinks) ring(int)                 {}
func (*nodeLinks) close()                   {}
