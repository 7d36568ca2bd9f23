package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A drawing is what a chart's SVG shows. Its heights count upwards.
type drawing struct {
	heightOf map[string]float64 // The key is a text, and the height is its baseline's.
	lines    [][]float64        // Each has the heights of its points. Straight strokes are left out.
}

func parseDrawing(t *testing.T, svg []byte) drawing {
	var parsed struct {
		Texts []struct {
			Y    float64 `xml:"y,attr"`
			Text string  `xml:",chardata"`
		} `xml:"g>text"`
		Paths []struct {
			Steps string `xml:"d,attr"`
		} `xml:"g>path"`
	}
	require.NoError(t, xml.Unmarshal(svg, &parsed))
	d := drawing{heightOf: map[string]float64{}}
	for _, text := range parsed.Texts {
		d.heightOf[text.Text] = -text.Y
	}
	for _, path := range parsed.Paths {
		var heights []float64
		for point := range strings.SplitSeq(strings.TrimPrefix(path.Steps, "M"), "L") {
			var x, y float64
			_, err := fmt.Sscanf(point, "%f,%f", &x, &y)
			require.NoError(t, err)
			heights = append(heights, y)
		}
		if len(heights) > 2 {
			d.lines = append(d.lines, heights)
		}
	}
	return d
}

func TestSweep(t *testing.T) {
	m := newMachine(t)
	m.withOpenMPI("5.0.1", "time=4")
	status, out, log := m.bench("-sweep", m.path("new/charts"))
	require.Equal(t, 0, status, log)
	require.Contains(t, out, "\n0 B 4.00 4.00 1.00 0.25\n")
	require.Contains(t, out, "\n64 MiB 4.00 4.00 1.00 0.25\n\nstream, MB/s")
	require.True(t, strings.HasSuffix(out, "\n4 MiB 1048576 1048576 4194304 0.25\n\n"), out)

	for name, points := range map[string]int{"latency.svg": 28, "bandwidth.svg": 23} {
		svg, err := os.ReadFile(m.path("new/charts/" + name))
		require.NoError(t, err)
		require.Less(t, len(svg), 20<<10)
		d := parseDrawing(t, svg)
		require.Len(t, d.lines, 3)
		require.Len(t, d.lines[2], points)
		require.Greater(t, d.heightOf["Open MPI ob1"]-d.heightOf["Open MPI ucx"], 10.0, "the names of lines that coincide")
	}
}

func TestPointsAreLevelWithTheirTicks(t *testing.T) {
	for i, ticks := range [][]string{{"100 ns", "20 µs", "1 ms"}, {"100 kB/s", "20 MB/s", "1 GB/s"}} {
		svg, err := curves[i].chart("A & <B>", []int{0, 1, 2}, []line{{starlingName, []float64{0.1, 20, 1000}}})
		require.NoError(t, err)
		d := parseDrawing(t, svg)
		require.Contains(t, d.heightOf, "message size, on A & <B>")
		require.Len(t, d.lines[0], len(ticks))
		for j, y := range d.lines[0] {
			require.InDelta(t, d.heightOf[ticks[j]], y, 4, ticks[j]) // A baseline lies a little below its tick.
		}
	}
}
