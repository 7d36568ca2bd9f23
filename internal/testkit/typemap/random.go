package typemap

// A Source gives random numbers, as *rand.Rand of math/rand/v2 does.
type Source interface {
	IntN(n int) int
}

// Random returns a type of up to a few hundred values, made of the given basic kinds or, if there
// are none, of several of different sizes. It may be empty, overlap itself, be misaligned, and have
// negative strides and extents.
func Random(source Source, kinds ...string) Spec {
	if len(kinds) == 0 {
		kinds = []string{"int32", "float64", "int8", "int16", "float32", "complex128"}
	}
	g := generator{source, kinds}
	return g.spec(g.between(1, 4), 300)
}

// RandomDisjoint returns a Random type that has data, and of which count elements can be received.
func RandomDisjoint(source Source, count int, kinds ...string) Spec {
	for {
		s := Random(source, kinds...)
		if m := s.Map(); len(m.Entries) > 0 && m.Disjoint(count) {
			return s
		}
	}
}

type generator struct {
	source Source
	kinds  []string
}

func (g generator) between(lo, hi int) int { return lo + g.source.IntN(hi-lo+1) }

// length is mostly small, sometimes 0, and sometimes long enough to reach unrolled loops.
func (g generator) length(limit int) int {
	switch g.source.IntN(16) {
	case 15:
		return 0
	case 14, 13:
		return g.between(1, min(limit, 40))
	}
	return g.between(1, min(limit, 4))
}

// bytes is a displacement, mostly an aligned one.
func (g generator) bytes() int {
	if g.source.IntN(4) == 3 {
		return g.between(-40, 60)
	}
	return 8 * g.between(-12, 24)
}

// spec returns a type with at most limit values, nested at most depth deep.
func (g generator) spec(depth, limit int) Spec {
	if depth == 0 {
		return Spec{Kind: g.kinds[g.source.IntN(len(g.kinds))]}
	}
	var s Spec
	copies := 1
	switch kind := []string{
		"contiguous", "vector", "hvector", "indexed", "hindexed", "subarray", "resized", "struct",
	}[g.source.IntN(8)]; kind {
	case "struct":
		return g.structure(depth, limit)
	case "contiguous":
		s = Spec{Kind: kind, Count: g.length(limit)}
		copies = s.Count
	case "vector", "hvector":
		s = Spec{Kind: kind, Count: g.length(limit), Stride: g.displacement(kind)}
		s.Blocklen = g.length(share(limit, s.Count))
		copies = s.Count * s.Blocklen
	case "indexed", "hindexed":
		s, copies = g.indexed(kind, limit)
	case "subarray":
		s = g.subarray(limit)
		copies = product(s.Subsizes)
	case "resized":
		s = Spec{Kind: kind, LB: g.bytes(), Extent: g.bytes()}
	}
	s.Elem = new(g.spec(depth-1, share(limit, copies)))
	return s
}

func share(limit, among int) int { return limit / max(among, 1) }

func (g generator) displacement(kind string) int {
	if kind == "vector" || kind == "indexed" {
		return g.between(-8, 12)
	}
	return g.bytes()
}

func (g generator) indexed(kind string, limit int) (s Spec, copies int) {
	s.Kind = kind
	blocks := g.length(limit)
	for range blocks {
		length := g.length(share(limit, blocks))
		s.Blocklens, s.Displs = append(s.Blocklens, length), append(s.Displs, g.displacement(kind))
		copies += length
	}
	return s, copies
}

func (g generator) subarray(limit int) Spec {
	s := Spec{Kind: "subarray", Order: []string{"row", "col"}[g.source.IntN(2)]}
	for range g.between(1, 3) {
		subsize, start := g.length(min(limit, 5)), g.between(0, 2)
		s.Sizes = append(s.Sizes, start+subsize+g.between(0, 1))
		s.Subsizes, s.Starts = append(s.Subsizes, subsize), append(s.Starts, start)
		limit = share(limit, subsize)
	}
	return s
}

func (g generator) structure(depth, limit int) Spec {
	s := Spec{Kind: "struct"}
	fields := g.length(min(limit, 12))
	for range fields {
		count := g.length(share(limit, fields))
		elem := g.spec(g.between(0, depth-1), share(share(limit, fields), count))
		s.Fields = append(s.Fields, Field{Offset: g.bytes(), Count: count, Type: elem})
	}
	return s
}
