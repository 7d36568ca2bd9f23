package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// The drawing, and the edges of the plot within it.
const (
	width, height            = 800, 460
	left, right, top, bottom = 80, 660, 48, 408
	labelSpacing             = 17
)

// A chart has no background, and its colours are of middle lightness: it cannot know whether the page
// that shows it is light or dark. Dashes tell the peers apart where colour does not.
const ink = "#778089"

var pens = map[string]struct {
	colour, dashes string
	width          float64
}{
	starlingName:   {"#e0552b", "none", 3},
	"Open MPI ob1": {"#2f81e0", "none", 1.6},
	"Open MPI ucx": {"#a066d8", "7 4", 1.6},
	"MPICH":        {"#1a966f", "1.5 3.5", 1.9},
}

// A chart has lines over message sizes, on logarithmic axes.
type chart struct {
	title, hint, note string
	sizes             []int // each twice the one before, but for a 0 at the start
	lines             []line
	units             []string // each a thousand of the one before; values are in the second
}

type line struct {
	name   string
	values []float64 // one for each size, all positive
}

type canvas struct {
	chart
	out    bytes.Buffer
	lo, hi float64 // the logarithms at the bottom and the top
}

func (c chart) svg() []byte {
	v := &canvas{chart: c, lo: math.Inf(1), hi: math.Inf(-1)}
	for _, l := range c.lines {
		v.lo, v.hi = min(v.lo, math.Log10(slices.Min(l.values))), max(v.hi, math.Log10(slices.Max(l.values)))
	}
	v.lo, v.hi = v.lo-0.2, v.hi+0.2

	v.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica,Arial,sans-serif" font-size="13" fill="%s">`, width, height, ink)
	title, hint := html.EscapeString(c.title), html.EscapeString(c.hint)
	v.printf(`<title>%s: %s</title>`, title, hint)
	v.printf(`<text x="%d" y="26"><tspan font-size="18" font-weight="bold">%s</tspan><tspan dx="12">%s</tspan></text>`, left, title, hint)
	v.printf(`<text x="%d" y="%d" text-anchor="middle">message size</text>`, (left+right)/2, bottom+42)
	v.printf(`<text x="%d" y="%d" text-anchor="end" font-size="11">%s</text>`, width-8, bottom+42, html.EscapeString(c.note))
	v.drawValueAxis()
	v.drawSizeAxis()
	for i, labelY := range v.labelHeights() {
		v.drawLine(c.lines[i], labelY)
	}
	v.printf(`</svg>`)
	return v.out.Bytes()
}

func (v *canvas) printf(format string, args ...any) { fmt.Fprintf(&v.out, format+"\n", args...) }

func (v *canvas) x(index int) float64 {
	return left + (right-left)*float64(index)/float64(max(len(v.sizes)-1, 1))
}

func (v *canvas) y(value float64) float64 {
	return bottom - (bottom-top)*(math.Log10(value)-v.lo)/(v.hi-v.lo)
}

func (v *canvas) drawGrid(path []byte, opacity float64) {
	v.printf(`<path d="%s" stroke="%s" stroke-opacity="%g"/>`, path, ink, opacity)
}

// drawValueAxis marks the powers of ten, and more faintly 2 and 5 times those.
func (v *canvas) drawValueAxis() {
	var major, minor []byte
	for exponent := int(math.Floor(v.lo)); float64(exponent) <= v.hi; exponent++ {
		for _, factor := range []float64{1, 2, 5} {
			y := v.y(factor * math.Pow10(exponent))
			if y < top || y > bottom {
				continue
			}
			grid, style := &minor, ` font-size="10" opacity=".8"`
			if factor == 1 {
				grid, style = &major, ""
			}
			*grid = fmt.Appendf(*grid, "M%d %.1fH%d", left, y, right)
			v.printf(`<text x="%d" y="%.1f" text-anchor="end"%s>%s</text>`, left-8, y+4, style, v.tickName(factor, exponent))
		}
	}
	v.drawGrid(fmt.Appendf(major, "M%d %dH%d", left, bottom, right), 0.4)
	v.drawGrid(minor, 0.13)
}

// tickName names factor times a power of ten, in the unit that keeps it short.
func (c chart) tickName(factor float64, exponent int) string {
	exponent += 3 // values are in the second unit
	unit := min(max(exponent, 0)/3, len(c.units)-1)
	return fmt.Sprintf("%.6g %s", factor*math.Pow10(exponent-3*unit), c.units[unit])
}

// drawSizeAxis marks 0, and every second or third size down from the largest.
func (v *canvas) drawSizeAxis() {
	step := 2
	if len(v.sizes) > 24 {
		step = 3
	}
	var grid []byte
	for i, size := range v.sizes {
		name := sizeName(size)
		switch {
		case size == 0:
			name = "0"
		case bits.TrailingZeros(uint(size))%step != (bits.Len(uint(v.sizes[len(v.sizes)-1]))-1)%step:
			continue
		}
		grid = fmt.Appendf(grid, "M%.1f %dV%d", v.x(i), top, bottom+5)
		v.printf(`<text x="%.1f" y="%d" text-anchor="middle" font-size="12">%s</text>`, v.x(i), bottom+20, name)
	}
	v.drawGrid(grid, 0.2)
}

// labelHeights puts each label level with the end of its line, or as near below as there is room.
func (v *canvas) labelHeights() []float64 {
	heights, order := make([]float64, len(v.lines)), make([]int, len(v.lines))
	for i, l := range v.lines {
		heights[i], order[i] = v.y(l.values[len(l.values)-1]), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(heights[a], heights[b]) })
	for i := 1; i < len(order); i++ {
		heights[order[i]] = max(heights[order[i]], heights[order[i-1]]+labelSpacing)
	}
	return heights
}

func (v *canvas) drawLine(l line, labelY float64) {
	pen := pens[l.name]
	var points []string
	for i, value := range l.values {
		points = append(points, fmt.Sprintf("%.1f,%.1f", v.x(i), v.y(value)))
	}
	stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="%g" stroke-dasharray="%s" stroke-linejoin="round" stroke-linecap="round"`,
		pen.colour, pen.width, pen.dashes)
	v.printf(`<polyline points="%s" %s/>`, strings.Join(points, " "), stroke)
	v.printf(`<path d="M%d %.1fh18" %s/>`, right+10, labelY, stroke)
	weight := "normal"
	if l.name == starlingName {
		weight = "bold"
	}
	v.printf(`<text x="%d" y="%.1f" fill="%s" font-weight="%s">%s</text>`, right+34, labelY+4, pen.colour, weight, html.EscapeString(l.name))
}
