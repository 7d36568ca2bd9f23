package tuned

// A tree is one rank's place in a tree over all ranks.
//
// Each shape numbers its nodes in preorder from the root, round the ring. So a subtree is a run of
// consecutive ranks, and a tree rooted at 0 combines operands in the order of their ranks.
type tree struct {
	parent   int   // It is none for the root.
	children []int // They are in preorder.
}

const none = -1

// A shape returns the parent of node v in a tree of size nodes, and appends its children.
type shape func(v, size, fanout int, children []int) (parent int, _ []int)

// tree returns this rank's place in a tree. It is valid until the next one is made.
func (c *call) tree(s shape, fanout, root int) tree {
	var parent int
	parent, c.children = s(c.left(root), c.Size(), fanout, c.children[:0])
	for i, child := range c.children {
		c.children[i] = c.wrap(child + root)
	}
	if parent != none {
		parent = c.wrap(parent + root)
	}
	return tree{parent, c.children}
}

func (c *call) flatTree(root int) tree     { return c.tree(knomial, c.Size(), root) }
func (c *call) binomialTree(root int) tree { return c.tree(knomial, 2, root) }

// knomial writes v in the radix. Its parent has the lowest digit that is not zero cleared, and its
// children each have one of the digits below that set.
func knomial(v, size, radix int, children []int) (int, []int) {
	for place := 1; place < size; place *= radix {
		if digit := v / place % radix; digit != 0 {
			return v - digit*place, children
		}
		for child := v + place; child < min(v+radix*place, size); child += place {
			children = append(children, child)
		}
	}
	return none, children
}

// binary gives each node two subtrees, which share the nodes below it equally.
func binary(v, size, _ int, children []int) (int, []int) {
	parent, top, end := none, 0, size
	for {
		second := top + 1 + (end-top)/2
		switch {
		case v >= second:
			parent, top = top, second
		case v > top:
			parent, top, end = top, top+1, second
		default:
			if top+1 < end {
				children = append(children, top+1)
			}
			if second < end {
				children = append(children, second)
			}
			return parent, children
		}
	}
}

// chains hangs up to fanout chains of equal length from the root; the last may be shorter.
func chains(v, size, fanout int, children []int) (int, []int) {
	length := (size - 2 + fanout) / fanout
	if v == 0 {
		for head := 1; head < size; head += length {
			children = append(children, head)
		}
		return none, children
	}
	if v%length != 0 && v+1 < size {
		children = append(children, v+1)
	}
	if (v-1)%length == 0 {
		return 0, children
	}
	return v - 1, children
}

// binomialSubtree returns how many ranks there are from rank down, in the binomial tree of a root.
func (c *call) binomialSubtree(rank, root int) int {
	v := c.wrap(rank - root)
	if v == 0 {
		return c.Size()
	}
	return min(v&-v, c.Size()-v)
}
