package vader

// This file holds what a ring needs if it has several writers.
//
// A writer claims the next frame by swapping that frame's header into the claim of its cell. The tail then moves past
// the frame. Whoever finds the claim may move it, so no writer waits for another. The reader looks only at the cells,
// and so sees no difference from a ring with one writer.
//
// Invariants:
//
//   - Every frame before the tail is claimed, and none after the one at the tail.
//   - A writer has one unpublished claim at most, so its frames keep their order.
//   - A claim names its writer and its size, so the reader can pass the frame of a writer that has died.

// claim is reserve for a shared ring.
func (w *writer) claim(n int) []byte {
	for {
		w.knownCredit = w.credit.Load() // Read after the tail, it could be ahead of that.
		tail := w.tail.Load()
		at := unpackPosition(tail)
		cell := w.cellIndex(at)
		found := header(w.claims[cell].Load())
		if found.isAt(at) {
			_, after := w.locate(at, found.size())
			w.tail.CompareAndSwap(tail, after.pack())
			continue
		}
		if w.tail.Load() != tail { // Otherwise found is from the lap before, and not from a later one.
			continue
		}
		frame, after := w.locate(at, n)
		if !w.fits(after) {
			return nil
		}
		if h := newHeader(at, w.number, n); w.claims[cell].CompareAndSwap(uint64(found), uint64(h)) {
			w.tail.CompareAndSwap(tail, after.pack())
			w.cell, w.header, w.at = cell, h, after
			return frame
		}
	}
}

// salvage visits the frames that a dead writer has published, even behind one that another writer is still filling.
// It consumes none. If the writer died within a frame, salvage publishes that, for the reader to drop. That room
// is then used again, so the writer's process must have ended.
func (r *reader) salvage(writer int, visit func(frame []byte)) {
	for at := r.at; ; {
		i := r.cellIndex(at)
		h := header(r.cells[i].header.Load())
		published := h.isAt(at)
		if !published && r.claims != nil {
			h = header(r.claims[i].Load())
		}
		if !h.isAt(at) {
			return
		}
		var frame []byte
		switch frame, at = r.locate(at, h.size()); {
		case h.writer() != writer:
		case published:
			visit(frame)
		default:
			r.cells[i].header.Store(uint64(h))
		}
	}
}
