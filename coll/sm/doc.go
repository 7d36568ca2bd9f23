// Package sm is the coll component for communicators within one node. Each rank writes its data to shared
// memory once, and all the others read it there.
//
// # Terms
//
//   - A segment is the memory that the ranks of one communicator share.
//   - A rank block is one rank's part of it: a header with a ring of cells, and a data area.
//   - A call is a series of steps, which all ranks number alike. In each, a rank may post once and read the
//     posts of any others.
//   - A post is what a rank publishes in a step. Its cell has the step's number, the envelope (the call's tag,
//     kind, root and size) and up to 96 bytes. Longer data, up to a fragment, lies in the data area.
//   - A rank's progress is the step that it has reached. It tells the others what they may overwrite.
//   - A table is a post with the sizes of some blocks, and those of them that are short. It serves the calls whose
//     ranks share no sizes, and their long blocks travel as messages.
//   - The exchange slots exist only for two ranks, which pass them back and forth in place of their data areas.
//
// This is one post of rank 0, which rank 1 reads in step s:
//
//	rank 0                    segment                          rank 1
//	                         +-- rank 0's block -------+
//	1. writes the data ----> | data area               | ----> 4. reads the data
//	2. stores s -----------> | cell: s, envelope       | ----> 3. waits for s, compares the envelope
//	   wakes who sleeps <--- | waiter bits             | <----    sets its bit before it sleeps
//	                         +-- rank 1's block -------+
//	6. may reuse both <----- | progress                | <---- 5. moves past s
//	                         +-------------------------+
//
// # States
//
// A segment takes far longer to set up than a collective takes to run. So a communicator starts without one,
// and counts its calls. After coll_sm_setup_after of them its ranks try once to map a segment, and vote. From then
// on all have one, or none ever will. Without one, calls go to the next component. But the reductions of over
// two ranks that a segment would take run here over messages, so that their rounding does not change.
//
// A rank that waits for a post first spins, or yields if it shares its processor with other processes. Then it
// waits through the engine, which keeps other traffic moving. At last it sleeps, until the block's owner wakes it.
// The wait fails if that rank is lost, which revokes the communicator and so ends the other ranks' waits too.
//
// A communicator's calls come here one at a time, since all number their steps in one series. A short non-blocking
// call does not wait: it is suspended, and when it is given again it skips the post that it has made.
//
// # Invariants
//
//   - Only its owner writes to a rank block, but for the waiter bits and their flag.
//   - A post stays valid until the reader moves on: its writer reuses a cell or a part of the data area only
//     when every rank's progress is past the step that it served.
//   - Every rank posts in a call's first step, if only the envelope. So ranks that disagree about a call find
//     out when they wait for each other, and they are in step again for the next.
//   - No wake-up is lost. A waiter sets its bit before its last check, and the owner looks at the bits after it
//     stores its progress, which it does before any long wait of its own.
//   - All ranks choose the same algorithm, since a plan looks only at values that they share. The way of a
//     table's block follows from the size that its writer has posted.
//   - Every reduction and scan combines the ranks in the order of one binomial tree, and so gives the same bits.
//
// To follow a call, read plan.go, which chooses the algorithm, then the collective's own file, such as move.go or
// reduce.go, and then segment.go. A call that fits the cells is all in short.go.
package sm
