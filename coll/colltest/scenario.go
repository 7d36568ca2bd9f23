package colltest

import (
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

// An operation is an Op beside the plain function that it must equal.
type operation struct {
	name        string
	op          mpi.Op
	commutative bool
	combine     func(a, b cell) cell
}

// compose chains the maps x -> ax + b. It is associative, and does not commute.
func compose(a, b cell) cell { return cell{a[0] * b[0], a[1]*b[0] + b[1]} }

var operations = []operation{
	{"Sum", mpi.Sum, true, func(a, b cell) cell { return cell{a[0] + b[0], a[1] + b[1]} }},
	{"compose", mpi.NewOp(compose), false, compose},
}

// A scenario is one call of a collective. All ranks have the same one.
type scenario struct {
	serial      int // It makes the data of each call differ.
	ranks       int
	cells       int // A block has this many.
	root        int
	layout      int // It indexes layouts, or is mixed.
	placement   placement
	nonBlocking bool
	operation   operation
}

// mixed gives each Buffer of each rank another layout.
var mixed = len(layouts)

type placement int

const (
	apart placement = iota
	inPlace
	inPlaceOnOddRanks
)

// scenarioCycle is how many scenarios it takes to meet every combination of layout, placement, manner
// and operation, whose numbers of choices are 7, 3 and 2 by 2.
const scenarioCycle = 84

func newScenario(serial, ranks, cells int) scenario {
	return scenario{
		serial: serial, ranks: ranks, cells: cells, root: serial % ranks,
		layout: serial % (mixed + 1), placement: placement(serial % 3),
		nonBlocking: serial%2 == 1, operation: operations[serial/2%2],
	}
}

func (s scenario) String() string {
	layout := "mixed"
	if s.layout != mixed {
		layout = layouts[s.layout].name
	}
	return fmt.Sprintf("%d cells, root %d, layout %q, %s, non-blocking %t, op %s", s.cells, s.root, layout,
		[]string{"apart", "in place", "in place on odd ranks"}[s.placement], s.nonBlocking, s.operation.name)
}

// data returns the content of what one rank gives to another.
func (s scenario) data(from, to int) func(i int) cell {
	return func(i int) cell { return datum(s.serial, from, to, i) }
}

func datum(serial, from, to, i int) cell {
	x := uint64(serial<<48^from<<40^to<<32^i) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
	return cell{uint32(x>>32) | 1, uint32(x)} // The first is odd, so that products do not die out.
}

// reduced returns the serial reduction of what the first few ranks give, from an offset on.
func (s scenario) reduced(ranks, offset int) func(i int) cell {
	return func(i int) cell {
		sum := datum(s.serial, 0, 0, offset+i)
		for rank := 1; rank < ranks; rank++ {
			sum = s.operation.combine(sum, datum(s.serial, rank, 0, offset+i))
		}
		return sum
	}
}

// uneven returns the size of a block of a v form. A quarter are empty.
func (s scenario) uneven(key int) int { return (s.cells*((key+s.serial)%4) + 1) / 2 }

// A trial is one rank's part in a scenario.
type trial struct {
	scenario
	communicator
	rank    int
	inPlace bool
	regions []*region
	started *mpi.Request // If set, it gets the non-blocking call, which nobody has waited for.
}

func newTrial(s scenario, c communicator) *trial {
	rank := c.world.Rank()
	return &trial{scenario: s, communicator: c, rank: rank, inPlace: s.placement == inPlace || s.placement == inPlaceOnOddRanks && rank%2 == 1}
}

func (t *trial) nextLayout() layout {
	if t.layout == mixed {
		return layouts[(t.serial+t.rank+len(t.regions))%len(layouts)]
	}
	return layouts[t.layout]
}

func (t *trial) region(blocks, cells int) *region { return t.regionAs(t.nextLayout(), blocks, cells) }

func (t *trial) regionAs(l layout, blocks, cells int) *region {
	r := newRegion(l, blocks, cells)
	t.regions = append(t.regions, r)
	return r
}

// source returns a Buffer of one block with the given content.
func (t *trial) source(cells int, content func(int) cell) mpi.Buffer {
	r := t.region(1, cells)
	r.fill(0, content)
	return r.buffer
}

// target returns a Buffer of one block that should get the given content.
func (t *trial) target(cells int, content func(int) cell) mpi.Buffer {
	r := t.region(1, cells)
	r.expect(0, content)
	return r.buffer
}

// call makes the call in the scenario's manner.
func (t *trial) call(blocking func() error, nonBlocking func() mpi.Request) error {
	if !t.nonBlocking {
		return blocking()
	}
	if t.started != nil {
		*t.started = nonBlocking()
		return nil
	}
	_, err := nonBlocking().Wait()
	return err
}

func (t *trial) verify() error {
	for _, r := range t.regions {
		if err := r.verify(); err != nil {
			return err
		}
	}
	return nil
}
