package datatype

// A constructor names one way to make a Type. The numbers are part of the binary form.
type constructor uint8

const (
	structure  constructor = iota // Its args are the counts, then the offsets.
	basic                         // Its arg is the reflect.Kind.
	contiguous                    // Its arg is the count.
	vector                        // Its args are count, blocklen and stride.
	hvector                       // Its args are those of vector.
	indexed                       // Its args are the block lengths, then the displacements.
	hindexed                      // Its args are those of indexed.
	subarray                      // Its args are the sizes, the subsizes, the starts, then the order.
	resized                       // Its args are lb and extent.
)

func (c constructor) String() string {
	return [...]string{"Struct", "Of", "Contiguous", "Vector", "Hvector", "Indexed", "Hindexed", "Subarray", "Resized"}[c]
}

// A recipe is the call that made a Type. It is kept for String and for the binary form.
type recipe struct {
	by    constructor
	args  []int
	elems []*Type
}

// blocks returns the arguments of Struct, Indexed or Hindexed.
func (r recipe) blocks() (counts, displs []int) {
	n := len(r.args) / 2
	return r.args[:n], r.args[n:]
}

// box returns the arguments of Subarray.
func (r recipe) box() (sizes, subsizes, starts []int, order Order) {
	n := len(r.args) / 3
	return r.args[:n], r.args[n : 2*n], r.args[2*n : 3*n], Order(r.args[3*n])
}

// build makes the Type of any recipe but a basic one.
func build(r recipe) *Type {
	t := &Type{recipe: r, depth: 1}
	for _, elem := range r.elems {
		if err := elem.Err(); err != nil {
			return &Type{err: err}
		}
		t.depth = max(t.depth, elem.depth+1)
	}
	if t.depth > maxDepth {
		return failed("%v: types nest more than %d deep; put the parts side by side in one Struct", r.by, maxDepth)
	}
	if err := r.check(); err != nil {
		return &Type{err: err}
	}
	var c checked
	t.shape = r.shape(&c)
	t.lb, t.extent = t.extents(&c)
	if c.overflow {
		return failed("%v overflows: sizes, displacements and extents must lie within ±2^60 bytes", t)
	}
	t.dense = t.layout == nil && t.extent == t.size
	return t
}

func (r recipe) check() error {
	switch r.by {
	case contiguous, vector, hvector:
		if r.args[0] < 0 {
			return invalidf("%v: count %d is negative", r.by, r.args[0])
		}
		if r.by != contiguous && r.args[1] < 0 {
			return invalidf("%v: block length %d is negative", r.by, r.args[1])
		}
	case structure, indexed, hindexed:
		counts, _ := r.blocks()
		for i, count := range counts {
			if count < 0 {
				return invalidf("%v: block %d has the negative length %d", r.by, i, count)
			}
		}
	case subarray:
		return checkBox(r.box())
	}
	return nil
}

func checkBox(sizes, subsizes, starts []int, order Order) error {
	if order != RowMajor && order != ColumnMajor {
		return invalidf("Subarray: order %d is neither RowMajor nor ColumnMajor", order)
	}
	if len(sizes) == 0 {
		return invalidf("Subarray: the array has no dimensions")
	}
	for d, size := range sizes {
		if size < 0 || !within(starts[d], subsizes[d], size) {
			return invalidf("Subarray: in dimension %d, %d elements from %d do not lie within %d",
				d, subsizes[d], starts[d], size)
		}
	}
	return nil
}

// within reports whether count things from start lie among total, which is not negative.
func within(start, count, total int) bool {
	return start >= 0 && count >= 0 && start <= total-count
}

func (r recipe) shape(c *checked) shape {
	switch r.by {
	case contiguous:
		return r.elems[0].times(c, r.args[0])
	case vector, hvector:
		return r.vectorShape(c)
	case subarray:
		return r.boxShape(c)
	case resized:
		return r.elems[0].resize(c, r.args[0], r.args[1])
	default:
		return r.blocksShape(c)
	}
}

// times returns the shape of count consecutive elements.
func (t *Type) times(c *checked, count int) shape { return t.repeat(c, count, t.extent) }

func (r recipe) vectorShape(c *checked) shape {
	count, blocklen, stride, elem := r.args[0], r.args[1], r.args[2], r.elems[0]
	if count == 0 || blocklen == 0 {
		return shape{}
	}
	if r.by == vector && count > 1 {
		stride = c.mul(stride, elem.extent)
	}
	return elem.times(c, blocklen).repeat(c, count, stride)
}

func (r recipe) blocksShape(c *checked) shape {
	var all sequence
	counts, displs := r.blocks()
	for i, count := range counts {
		if count == 0 {
			continue
		}
		elem, displ := r.elems[0], displs[i]
		switch r.by {
		case structure:
			elem = r.elems[i]
		case indexed:
			displ = c.mul(displ, elem.extent)
		}
		all.append(c, elem.times(c, count).shift(c, displ))
	}
	return all.shape()
}

func (r recipe) boxShape(c *checked) shape {
	sizes, subsizes, starts, order := r.box()
	s, stride := r.elems[0].shape, r.elems[0].extent
	s.marked = false // The array's bounds replace the element's.
	for i := range sizes {
		d := i
		if order == RowMajor {
			d = len(sizes) - 1 - i
		}
		s = s.repeat(c, subsizes[d], stride).shift(c, c.mul(starts[d], stride))
		stride = c.mul(stride, sizes[d])
	}
	return s.resize(c, 0, stride)
}
