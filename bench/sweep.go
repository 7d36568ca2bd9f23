package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const largestMessage = 64 << 20

// A curve is a workload over sizes.
type curve struct {
	workload          string
	smallest, largest int
	convert           func(bytes int, micros float64) float64
	unit              string
	file, title       string
	units             []string // Each is a thousand of the one before, and figures are in the second.
}

var curves = []curve{
	{
		workload: "latency", smallest: 0, largest: largestMessage,
		convert: func(_ int, micros float64) float64 { return micros }, unit: "microseconds",
		file: "latency.svg", title: "Latency: one way, between two ranks of a node; lower is better",
		units: []string{"ns", "µs", "ms", "s"},
	},
	{
		workload: "stream", smallest: 1, largest: 4 << 20,
		convert: func(bytes int, micros float64) float64 { return float64(bytes) / micros }, unit: "MB/s",
		file: "bandwidth.svg", title: "Bandwidth: 64 messages in flight, between two ranks of a node; higher is better",
		units: []string{"kB/s", "MB/s", "GB/s", "TB/s"},
	},
}

func (b *bench) sweep(ctx context.Context) error {
	for _, c := range curves {
		g, sizes := group{name: c.workload}, []int(nil)
		for n := c.smallest; n <= min(c.largest, b.largest); n = max(2*n, 1) {
			g.workloads, sizes = append(g.workloads, fmt.Sprint(c.workload, ":", n)), append(sizes, n)
		}
		var results []result
		for _, turn := range g.turns() {
			some, err := b.measure(ctx, turn)
			if err != nil {
				return err
			}
			results = append(results, some...)
		}
		b.printCurve(c, sizes, results)
		lines := b.linesOf(c, sizes, results)
		if len(lines) == 0 {
			return fmt.Errorf("no contender ran %s", c.workload)
		}
		svg, err := c.chart(processor(), sizes, lines)
		if err != nil {
			return err
		}
		path := filepath.Join(b.charts, c.file)
		if err := os.WriteFile(path, svg, 0o666); err != nil {
			return err
		}
		fmt.Fprintln(b.log, "bench: wrote", path)
	}
	return nil
}

func (b *bench) printCurve(c curve, sizes []int, results []result) {
	t := b.newTable(c.workload+", "+c.unit, "ratio") // It is a ratio of times, as everywhere.
	for i, r := range results {
		last := absent
		if ratio, ok := r.ratio(); ok {
			last = fmt.Sprintf("%.2f", ratio)
		}
		t.row(sizeName(sizes[i]), append(b.cells(r, func(micros float64) float64 { return c.convert(sizes[i], micros) }), last))
	}
	fmt.Fprintln(b.out)
}

func (b *bench) linesOf(c curve, sizes []int, results []result) (lines []line) {
	for _, who := range b.contenders {
		if slices.ContainsFunc(results, func(r result) bool { return r[who.name] == nil }) {
			continue
		}
		l := line{name: who.name}
		for i, r := range results {
			l.values = append(l.values, c.convert(sizes[i], median(r[who.name])))
		}
		lines = append(lines, l)
	}
	return lines
}

// sizeName names 0 or a power of two.
func sizeName(bytes int) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprint(bytes>>20, " MiB")
	case bytes >= 1<<10:
		return fmt.Sprint(bytes>>10, " KiB")
	}
	return fmt.Sprint(bytes, " B")
}
