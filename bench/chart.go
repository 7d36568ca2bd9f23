package main

import (
	"bytes"
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A chart has no background, and its colours are of middle lightness: it cannot know whether the page
// that shows it is light or dark. Dashes tell the peers apart where colour does not.
var (
	ink     = color.RGBA{0x77, 0x80, 0x89, 0xff}
	gridPen = draw.LineStyle{Color: color.NRGBA{ink.R, ink.G, ink.B, 0x40}, Width: 0.75}
	pens    = map[string]draw.LineStyle{
		starlingName:   {Color: color.RGBA{0xe0, 0x55, 0x2b, 0xff}, Width: 2.2},
		"Open MPI ob1": {Color: color.RGBA{0x2f, 0x81, 0xe0, 0xff}, Width: 1.2},
		"Open MPI ucx": {Color: color.RGBA{0xa0, 0x66, 0xd8, 0xff}, Width: 1.2, Dashes: []vg.Length{5, 3}},
		"MPICH":        {Color: color.RGBA{0x1a, 0x96, 0x6f, 0xff}, Width: 1.4, Dashes: []vg.Length{1.5, 2}},
	}
)

// A line is one contender's figures, which are positive, for each size of a sweep.
type line struct {
	name   string
	values []float64
}

// chart draws the lines on logarithmic axes. The sizes stand at equal steps, as each is twice the one
// before, but for a 0 at the start.
func (c curve) chart(machine string, sizes []int, lines []line) ([]byte, error) {
	p := plot.New()
	p.BackgroundColor = nil
	p.Title.Text, p.X.Label.Text = c.title, "message size, on "+machine
	p.Title.Padding, p.X.Label.Padding, p.Legend.Padding = 8, 6, 4
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, 12
	p.X.Tick.Marker, p.Y.Tick.Marker, p.Y.Scale = sizeTicks(sizes), plot.TickerFunc(c.valueTicks), plot.LogScale{}
	p.X.LineStyle, p.X.Tick.LineStyle, p.Y.LineStyle, p.Y.Tick.LineStyle = gridPen, gridPen, gridPen, gridPen
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		style.Color, style.Font.Variant = ink, "Sans"
	}
	p.Add(&plotter.Grid{Vertical: gridPen, Horizontal: gridPen})
	for _, l := range lines {
		drawn := &plotter.Line{LineStyle: pens[l.name]}
		for i, value := range l.values {
			drawn.XYs = append(drawn.XYs, plotter.XY{X: float64(i), Y: value})
		}
		p.Add(drawn)
		p.Legend.Add(l.name, drawn)
	}
	p.Y.Min, p.Y.Max = p.Y.Min/1.6, p.Y.Max*1.6 // The margin also gives a level line a range.

	canvas := vgsvg.New(600, 345)
	p.Draw(draw.Crop(draw.New(canvas), 4, -4, 4, -4))
	var svg bytes.Buffer
	_, err := canvas.WriteTo(&svg)
	// Few readers have the library's font, and these two have the same widths.
	return bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Sans"), []byte("Helvetica,Arial,sans-serif")), err
}

// valueTicks marks 1, 2 and 5 times the powers of ten, each in the unit that keeps it short.
func (c curve) valueTicks(lo, hi float64) (ticks []plot.Tick) {
	for exponent := int(math.Floor(math.Log10(lo))); math.Pow10(exponent) <= hi; exponent++ {
		unit := min(max(exponent+3, 0)/3, len(c.units)-1)
		for _, factor := range []float64{1, 2, 5} {
			value := factor * math.Pow10(exponent)
			ticks = append(ticks, plot.Tick{Value: value, Label: fmt.Sprintf("%.6g %s", value*math.Pow10(3-3*unit), c.units[unit])})
		}
	}
	return ticks
}

// sizeTicks marks every second or third size, down from the largest.
func sizeTicks(sizes []int) (ticks plot.ConstantTicks) {
	step := 2
	if len(sizes) > 24 {
		step = 3
	}
	for i := len(sizes) - 1; i >= 0; i -= step {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: sizeName(sizes[i])})
	}
	return ticks
}
