package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type drawing struct {
	Texts []struct {
		Y    float64 `xml:"y,attr"`
		Text string  `xml:",chardata"`
	} `xml:"text"`
	Lines []struct {
		Points string `xml:"points,attr"`
	} `xml:"polyline"`
}

func parseDrawing(t *testing.T, svg []byte) (d drawing, heightOf map[string]float64) {
	require.NoError(t, xml.Unmarshal(svg, &d))
	heightOf = map[string]float64{}
	for _, text := range d.Texts {
		heightOf[text.Text] = text.Y - 4 // from the baseline to the middle
	}
	return d, heightOf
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
		require.Less(t, len(svg), 10<<10)
		d, heightOf := parseDrawing(t, svg)
		require.Len(t, d.Lines, 3)
		require.Len(t, strings.Fields(d.Lines[2].Points), points)
		require.GreaterOrEqual(t, heightOf["Open MPI ucx"]-heightOf["Open MPI ob1"], labelSpacing-0.1, "lines that coincide")
	}
}

func TestPointsAreLevelWithTheirTicks(t *testing.T) {
	for i, ticks := range [][]string{{"100 ns", "20 µs", "1 ms"}, {"100 kB/s", "20 MB/s", "1 GB/s"}} {
		c := chart{note: "A & <B>", sizes: []int{0, 1, 2}, units: curves[i].units, lines: []line{{starlingName, []float64{0.1, 20, 1000}}}}
		d, heightOf := parseDrawing(t, c.svg())
		require.Contains(t, heightOf, c.note)
		for j, point := range strings.Fields(d.Lines[0].Points) {
			var x, y float64
			_, err := fmt.Sscanf(point, "%f,%f", &x, &y)
			require.NoError(t, err)
			require.InDelta(t, heightOf[ticks[j]], y, 0.11, ticks[j])
		}
	}
}
