package pmi1

import (
	"fmt"
	"strconv"
	"strings"
)

// MappingKey is where a launcher says which ranks share a node.
const MappingKey = "PMI_process_mapping"

// A block deals perNode ranks to each of a run of nodes.
type block struct{ first, nodes, perNode int }

// A cycle is a list of blocks, repeated.
type cycle struct {
	blocks []block
	ranks  int // One turn places this many.
	turns  int
}

// maxNumber bounds each number and each product of a mapping, so that nothing overflows.
const maxNumber = 1 << 30

// FormatMapping writes the value of MappingKey, given the node of each rank.
func FormatMapping(nodes []int) string {
	var blocks []block
	for i := 0; i < len(nodes); {
		run := 1
		for i+run < len(nodes) && nodes[i+run] == nodes[i] {
			run++
		}
		if n := len(blocks) - 1; n >= 0 && blocks[n].perNode == run && blocks[n].first+blocks[n].nodes == nodes[i] {
			blocks[n].nodes++
		} else {
			blocks = append(blocks, block{nodes[i], 1, run})
		}
		i += run
	}
	// Readers repeat a short list, so one turn of a round-robin placement is enough.
	if len(blocks) > 1 && repeatsEvery(nodes, blocks[0].nodes*blocks[0].perNode) {
		blocks = blocks[:1]
	}
	var text strings.Builder
	text.WriteString("(vector")
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.first, b.nodes, b.perNode)
	}
	return text.String() + ")"
}

func repeatsEvery(nodes []int, period int) bool {
	for i := period; i < len(nodes); i++ {
		if nodes[i] != nodes[i-period] {
			return false
		}
	}
	return true
}

// A Mapping says which ranks share a node. The zero value puts all on node 0.
type Mapping struct {
	cycles []cycle
	ranks  int // The cycles cover this many, and then start again.
}

// Node returns the node of a rank.
func (m Mapping) Node(rank int) int {
	rank %= max(m.ranks, 1)
	for _, c := range m.cycles {
		if rank >= c.ranks*c.turns {
			rank -= c.ranks * c.turns
			continue
		}
		rank %= c.ranks
		for _, b := range c.blocks {
			if rank < b.nodes*b.perNode {
				return b.first + rank/b.perNode
			}
			rank -= b.nodes * b.perNode
		}
	}
	return 0
}

// ParseMapping reads the value of MappingKey, and returns the zero Mapping if that is malformed.
//
//	mapping = "(vector" { "," item } ")"
//	item    = block | "[" block { "," block } "]x" turns
//	block   = "(" first "," nodes "," perNode ")" | node
func ParseMapping(text string) (m Mapping) {
	p := mappingParser{rest: text}
	p.expect("(vector")
	for p.accept(",") {
		c := cycle{turns: 1}
		bracketed := p.accept("[")
		for more := true; more; more = bracketed && p.accept(",") {
			b := p.block()
			c.blocks = append(c.blocks, b)
			c.ranks = p.bounded(c.ranks + b.nodes*b.perNode)
		}
		if bracketed {
			p.expect("]x")
			c.turns = p.number()
		}
		m.cycles = append(m.cycles, c)
		m.ranks = p.bounded(m.ranks + c.ranks*c.turns)
	}
	p.expect(")")
	if p.bad || p.rest != "" || m.ranks == 0 {
		return Mapping{}
	}
	return m
}

type mappingParser struct {
	rest string
	bad  bool
}

func (p *mappingParser) accept(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, token)
	return ok
}

func (p *mappingParser) expect(token string) {
	p.bad = !p.accept(token) || p.bad
}

func (p *mappingParser) bounded(n int) int {
	p.bad = p.bad || n > maxNumber
	return min(n, maxNumber)
}

func (p *mappingParser) number() int {
	rest := strings.TrimLeft(p.rest, "0123456789")
	n, err := strconv.Atoi(p.rest[:len(p.rest)-len(rest)])
	p.rest, p.bad = rest, p.bad || err != nil
	return p.bounded(n)
}

func (p *mappingParser) block() block {
	if !p.accept("(") {
		return block{p.number(), 1, 1}
	}
	b := block{first: p.number()}
	p.expect(",")
	b.nodes = p.number()
	p.expect(",")
	b.perNode = p.number()
	p.expect(")")
	return b
}
