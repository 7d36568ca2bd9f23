package sm

// lanes is how many posts each of two ranks has under way, so that neither waits for the other's last.
const lanes = 2

// A shuttle carries the posts of two ranks that send each other as much as they receive. A rank puts its
// next post in the slot from which it has just read the other's. So a cache line is full each time it
// crosses between the cores, while a line of a tray must be fetched back empty.
type shuttle struct {
	slots []byte
	held  [lanes]uint32 // where the slots start that this rank may write, or has last posted
}

func newShuttle(slots []byte, rank int) shuttle {
	s := shuttle{slots: slots}
	for lane := range lanes {
		s.held[lane] = uint32((rank*lanes + lane) * len(slots) / (2 * lanes))
	}
	return s
}

// trade has both ranks make a number of posts, of up to a fragment each. It calls turn with a slot that
// holds the other's post number in, and posts what turn leaves there as number out. In the first turns
// in is negative, and in the last out is posts or more.
//
// If a trade ends after its first read, both ranks may hold one slot. Only a failure that revokes the
// communicator ends it there, so no other trade follows.
func (b *board) trade(posts int, turn func(slot []byte, in, out int)) error {
	first, lag := b.now, min(posts, lanes)
	for in := -lag; in < posts; in++ {
		if in > 0 {
			b.advance()
		}
		held := &b.shuttle.held[(in+lag)%lag]
		if in >= 0 {
			c, err := b.cellOf(1 - b.rank)
			if err != nil {
				return err
			}
			*held, b.settled = c.offset, first+step(max(in-lag+1, 0))
		}
		out := in + lag
		turn(b.shuttle.slots[*held:], in, out)
		if out < posts {
			if err := b.occupy(first + step(out)); err != nil {
				return err
			}
			b.announce(first+step(out), *held)
		}
	}
	return nil
}
