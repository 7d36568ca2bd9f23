package datatype

import (
	"fmt"
	"strings"
)

// String leaves out what comes after this many list items or characters.
const (
	shownItems = 8
	shownChars = 200
)

// String returns the calls that made t, such as "Vector(5, 1, -2, int32)", shortened if long.
func (t *Type) String() string {
	if err := t.Err(); err != nil {
		return "<" + err.Error() + ">"
	}
	var s strings.Builder
	t.describe(&s)
	return s.String()
}

func (t *Type) describe(s *strings.Builder) {
	switch {
	case t.name != "":
		s.WriteString(t.name)
		return
	case s.Len() > shownChars:
		s.WriteString("...")
		return
	}
	r := t.recipe
	fmt.Fprintf(s, "%v(", r.by)
	if r.by == structure {
		r.describeFields(s)
	} else {
		r.describeArgs(s)
		r.elems[0].describe(s)
	}
	s.WriteByte(')')
}

func (r recipe) describeFields(s *strings.Builder) {
	counts, offsets := r.blocks()
	for i, elem := range r.elems {
		if i > 0 {
			s.WriteString(", ")
		}
		if i == shownItems || s.Len() > shownChars {
			s.WriteString("...")
			return
		}
		fmt.Fprintf(s, "{%d, %d, ", offsets[i], counts[i])
		elem.describe(s)
		s.WriteByte('}')
	}
}

func (r recipe) describeArgs(s *strings.Builder) {
	switch r.by {
	case indexed, hindexed:
		counts, displs := r.blocks()
		describeLists(s, counts, displs)
	case subarray:
		sizes, subsizes, starts, order := r.box()
		describeLists(s, sizes, subsizes, starts)
		s.WriteString([...]string{RowMajor: "RowMajor, ", ColumnMajor: "ColumnMajor, "}[order])
	default:
		for _, arg := range r.args {
			fmt.Fprintf(s, "%d, ", arg)
		}
	}
}

func describeLists(s *strings.Builder, lists ...[]int) {
	for _, list := range lists {
		text := fmt.Sprint(list[:min(len(list), shownItems)])
		if len(list) > shownItems {
			text = strings.TrimSuffix(text, "]") + " ...]"
		}
		s.WriteString(text + ", ")
	}
}
