//go:build cgo && linux

package ucx

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/pml"
)

func TestTagWordAtItsLimits(t *testing.T) {
	type envelope struct {
		context     uint32
		source, tag int
	}
	var all []envelope
	for _, context := range []uint32{0, 1, maxContexts - 1} {
		for _, source := range []int{0, 1, maxRanks - 1} {
			for _, tag := range []int{-2*maxTag - 2, -maxTag - 2, -maxTag - 1, -1<<15 - 1, -1 << 15, -1, 0, 1, maxTag} {
				all = append(all, envelope{context, source, tag})
			}
		}
	}
	for _, sent := range all {
		word := encode(sent.context, sent.source, sent.tag)
		source, tag := decode(word)
		require.Equal(t, sent, envelope{uint32(word & contextMask), source, tag})

		for _, posted := range all {
			for _, from := range []int{posted.source, pml.AnySource} {
				for _, tag := range []int{posted.tag, pml.AnyTag} {
					want := posted.context == sent.context && (from == sent.source || from == pml.AnySource) &&
						(tag == sent.tag || tag == pml.AnyTag && sent.tag >= 0 || tag>>15 == -1 && sent.tag>>15 == -1)
					if wanted, mask := pattern(posted.context, from, tag); ((wanted^word)&mask == 0) != want {
						t.Fatalf("message %+v against context %d, source %d, tag %d: want %v", sent, posted.context, from, tag, want)
					}
				}
			}
		}
	}
}

func TestUCXKnowsWhichBitsNameTheSender(t *testing.T) {
	require.Equal(t, sourceMask|contextMask, ucx.SenderMask)
}
