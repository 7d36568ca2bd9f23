package btltest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	_ "github.com/starling-mpi/starling/btl/vader"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// flawedPeeking wraps a transport whose endpoints are Peekers.
type flawedPeeking struct {
	btl.Module
	flaw string
}

func (m flawedPeeking) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	inner, limits, ok := m.Module.Connect(peer)
	peeker, _ := inner.(btl.Peeker)
	limits.Protocols = 0
	return flawedPeeker{peeker, m.flaw}, limits, ok
}

type flawedPeeker struct {
	btl.Peeker
	flaw string
}

func (p flawedPeeker) Peek(looks int) []byte {
	frame := p.Peeker.Peek(looks)
	if p.flaw == "finds nothing" {
		return nil
	}
	if p.flaw == "consumes in Peek" && frame != nil {
		p.Peeker.Consume()
	}
	return frame
}

func (p flawedPeeker) Consume() {
	if p.flaw != "ignores Consume" {
		p.Peeker.Consume()
	}
}

func TestFlawedPeekersAreFound(t *testing.T) {
	for flaw, says := range map[string]string{
		"finds nothing":    "no Peek finds the next frame",
		"consumes in Peek": "out of order",
		"ignores Consume":  "out of order",
	} {
		t.Run(flaw, func(t *testing.T) {
			s, err := newSubject("vader", nil)
			require.NoError(t, err)
			sound := s.open
			s.open = func(env job.Env, params *mca.Params) (btl.Module, error) {
				inner, err := sound(env, params)
				return flawedPeeking{inner, flaw}, err
			}
			if flaw == "finds nothing" {
				s.timeout = time.Second
			}
			require.ErrorContains(t, s.runCheck(check{ranks: 2, run: checkPeeker}), says)
		})
	}
}
