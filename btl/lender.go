package btl

// A Lender is a Streamer that can spare a copy of a body, if it may keep the body until the peer has read it.
type Lender interface {
	Streamer
	// Lend is Stream, but StreamSink.Streamed may wait for the peer to poll. If the engine stops first, the
	// body is free for other use, and the peer lands it as it was or not at all.
	Lend(body []byte)
}
