package ob1

import "github.com/starling-mpi/starling/btl"

// stream sends a body after the frame just reserved. A rank that is receiving too does not lend it: in an
// exchange, waiting for the peer to read each body costs more than the copy.
func (p *peer) stream(body []byte) {
	if lender, ok := p.streamer.(btl.Lender); ok && p.m.receives.InUse() == 0 {
		lender.Lend(body)
	} else {
		p.streamer.Stream(body)
	}
}
