// Package ob1 is the messaging layer that matches messages itself and moves them over transports
// (package btl). The engine's lock guards all of it, and nothing in it blocks.
//
// # Words
//
//   - A peer is a process as this one sees it. The best transport that reaches it carries frames there, in order.
//   - A frame is a run of bytes that a transport delivers whole. A transport that is full has no room for one.
//   - A context is one communicator's matching space. It holds the posted receives, which no message has
//     matched, and the unexpected messages, which no receive has.
//   - An envelope is what a message is matched by: context, source and tag.
//   - An eager message is one frame, with envelope and data. The receiver may have to keep it, so it costs
//     credit: bytes of the receiver's memory that the sender has been allowed to fill (package credit).
//   - Any other message is a rendezvous. Its envelope travels in a request to send (RTS), and the receiver
//     that matches it chooses a protocol (protocols.go) and replies. wire.go lists the frames.
//   - A span is a range of a message's bytes, and a piece is a span that this rank has to move.
//   - A buffer is exposed while the peer may copy straight from or to it, and is withdrawn afterwards.
//
// # A message
//
//	protocol   sender                     receiver
//	(eager)    ---- envelope and data -->
//
//	(all)      ---- RTS ---------------->  matches, now or later, and then:
//	pipelined  <--- CTS -----------------  replies with a clear to send
//	           ---- data, data, ... ---->
//	read       <--- ack -----------------  has read the sender's memory
//	split      <--- put -----------------  asks for one half to be written,
//	           <--- ack -----------------  and has read the other
//	           ---- put done ----------->
//
// A synchronous send completes only once it is matched. A short one carries its data in the RTS, and needs only
// an ack. An ack also ends a message that is truncated or whose context is freed. The protocols read and split
// have the kernel copy between the processes, and what it refuses to copy goes as frames.
//
// # States
//
// A send that is short, and finds credit and room, completes within the call. Any other waits in its
// peer's queue, the backlog, for as long as it lacks either, or an earlier send does. It then leaves as an eager
// message and is complete, or as an RTS if it is long, synchronous or has been refused credit. After its
// RTS it awaits replies, and completes when every byte has been sent, written or acknowledged.
//
// A receive takes the oldest unexpected message that matches, or else is posted until one arrives. Only a
// posted receive can be canceled. An eager message completes it at once. After an RTS it awaits data, and
// completes when every byte is in place. TryRecv skips these states for an eager message that has arrived.
//
// # A peer's death
//
// If the job goes on (see package job), the transports first deliver what the peer had sent. Then its sends
// fail in every state, as do the receives that await its data and the posted receives and probes that name
// it, and its credit goes back to the pool. Its unexpected messages stay: an eager one can still be received,
// and an RTS fails the receive that matches it. A receive from any source stays posted. See loss.go.
//
// # Invariants
//
//   - Envelopes leave for a peer in the order of their sends, and are matched as they arrive. That is
//     MPI's order. Data and control frames are never matched, so they may pass or be passed.
//   - In a context, no posted receive matches an unexpected message.
//   - Every frame that arrives is taken at once, since the one that is awaited may be behind it. Credit
//     bounds the data that is kept, and is released once, when its message is received or dropped.
//   - A buffer that is exposed to a peer is withdrawn before its request completes.
//   - Ids and spans from a peer are checked before use. A frame that makes no sense counts as its
//     sender's death.
package ob1
