package sm

// slotsPerRank is how many posts each of two ranks has under way, so that neither waits for the other's last.
const slotsPerRank = 2

// exchangeSlots carry the posts of two ranks that send each other as much as they receive. A rank puts its
// next post in the slot from which it has just read the other's. So a cache line is full each time it
// crosses between the cores, while a line of a data area must be fetched back empty.
type exchangeSlots struct {
	memory []byte
	held   [slotsPerRank]uint32 // These are the offsets of the slots that this rank may write, or has last posted.
}

func newExchangeSlots(memory []byte, rank int) exchangeSlots {
	s := exchangeSlots{memory: memory}
	for i := range slotsPerRank {
		s.held[i] = uint32((rank*slotsPerRank + i) * len(memory) / (2 * slotsPerRank))
	}
	return s
}

// exchange has both ranks make a number of posts, of up to a fragment each. It calls refill with a slot that
// holds the other's post number in, and posts what refill leaves there as number out. In the first calls
// in is negative, and in the last out is posts or more.
//
// If an exchange ends after its first read, both ranks may hold one slot. Only a failure that revokes the
// communicator ends it there, so no other exchange follows.
func (seg *segment) exchange(posts int, refill func(slot []byte, in, out int)) error {
	first, lag := seg.now, min(posts, slotsPerRank)
	for in := -lag; in < posts; in++ {
		if in > 0 {
			seg.advance()
		}
		held := &seg.slots.held[(in+lag)%lag]
		if in >= 0 {
			c, err := seg.cellOf(1 - seg.rank)
			if err != nil {
				return err
			}
			*held, seg.consumed = c.offset, first+step(max(in-lag+1, 0))
		}
		out := in + lag
		refill(seg.slots.memory[*held:], in, out)
		if out < posts {
			if err := seg.acquireCell(first + step(out)); err != nil {
				return err
			}
			seg.publishCell(first+step(out), *held)
		}
	}
	return nil
}
