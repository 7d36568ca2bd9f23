package file

import (
	"cmp"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// ReadAll is Read as a collective.
func (f *File) ReadAll(call string, dst Memory, offset int64, layout *datatype.Type) (int, error) {
	return f.together(call, reading, dst, offset, layout)
}

// WriteAll is Write as a collective. A byte that several ranks write gets the value of one of them.
func (f *File) WriteAll(call string, src Memory, offset int64, layout *datatype.Type) error {
	_, err := f.together(call, writing, src, offset, layout)
	return err
}

func (f *File) together(call string, dir direction, memory Memory, offset int64, layout *datatype.Type) (n int, err error) {
	err = f.collective(call, func(c *coll.Comm) error {
		v, err := f.view(dir, memory, offset, layout)
		views, fileSize, err := f.shareViews(c, call, v, err)
		if err != nil {
			return err
		}
		if dir == reading && views[c.Rank()].hi > fileSize {
			v.size = v.reach(0, fileSize)
		}
		p, own := newPlan(views, dir == reading && f.oneNode), v
		if p.start != finished {
			if !p.aggregated[c.Rank()] {
				own.size = 0
			}
			err = f.exchange(c, dir, memory, own, p.start)
		}
		if !p.aggregated[c.Rank()] && err == nil {
			_, err = f.alone(dir, memory, v)
		}
		if err = f.agree(c, err); err == nil {
			n = v.size
		}
		return err
	})
	return n, err
}

// shareViews returns all ranks' outlines, and the size of the file. Each rank has looked after its own earlier
// writes, so the largest size that any has seen is the true one.
func (f *File) shareViews(c *coll.Comm, call string, v view, failure error) (views []outline, fileSize int, err error) {
	size, err := f.Size()
	o := v.outline()
	ballots, err := f.vote(c, vote{terms: "calls " + call, failure: cmp.Or(failure, err), values: values{o.lo, o.hi, o.size, o.pieces, int(size)}})
	views = make([]outline, len(ballots))
	for rank, b := range ballots {
		views[rank], fileSize = outline{b.Values[0], b.Values[1], b.Values[2], b.Values[3]}, max(fileSize, b.Values[4])
	}
	return views, fileSize, err
}

// Append is collective, and writes the ranks' streams at the end of the file, in rank order. If it fails, it takes
// back what it has written.
func (f *File) Append(call string, src Memory) error {
	return f.collective(call, func(c *coll.Comm) error {
		v, err := f.view(writing, src, 0, nil)
		views, end, err := f.shareViews(c, call, v, err)
		if err != nil {
			return err
		}
		v.offset = end
		for _, earlier := range views[:c.Rank()] {
			v.offset += earlier.size
		}
		_, err = f.alone(writing, src, v)
		if err = f.agree(c, err); err != nil {
			_ = f.truncate(c, int64(end)) // The first error says more.
		}
		return err
	})
}
