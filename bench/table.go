package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

const (
	absent      = "-"
	labelWidth  = 34
	narrowWidth = 8
	figureWidth = 14
)

// A table has a label, a figure for each contender and some narrow cells in each row. Its widths
// are fixed, so that a row can be printed before the next is measured.
type table struct {
	out      io.Writer
	markdown bool
	figures  int
}

// newTable prints the headings.
func (b *bench) newTable(corner string, last ...string) table {
	t := table{b.out, b.markdown, len(b.contenders)}
	var headings []string
	for _, c := range b.contenders {
		headings = append(headings, c.name)
	}
	headings = append(headings, last...)
	t.row(corner, headings)
	if t.markdown {
		fmt.Fprintln(t.out, "| --- |"+strings.Repeat(" ---: |", len(headings)))
	}
	return t
}

func (t table) row(label string, cells []string) {
	if t.markdown {
		fmt.Fprintf(t.out, "| %s | %s |\n", label, strings.Join(cells, " | "))
		return
	}
	line := fmt.Appendf(nil, "%-*s", labelWidth, label)
	for i, cell := range cells {
		width := narrowWidth
		if i < t.figures {
			width = figureWidth
		}
		line = fmt.Appendf(line, " %*s", width-1, cell)
	}
	fmt.Fprintln(t.out, strings.TrimRight(string(line), " "))
}

// cells returns each contender's median time, converted.
func (b *bench) cells(r result, convert func(micros float64) float64) (cells []string) {
	for _, c := range b.contenders {
		if times := r[c.name]; times == nil {
			cells = append(cells, absent)
		} else {
			cells = append(cells, figure(convert(median(times))))
		}
	}
	return cells
}

// figure shows three significant digits of a positive number, and all those before the point.
func figure(x float64) string {
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(x))), 0), 64)
}
