package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

var errMissed = errors.New("a ratio has missed its target")

// compare prints a row for each workload as soon as its turn has run all rounds.
func (b *bench) compare(ctx context.Context) error {
	var last []string
	if !b.peersOnly {
		last = []string{"ratio", "target", "result"}
	}
	t := b.newTable("microseconds", last...)
	var s score
	var turns []group
	for _, g := range b.groups {
		turns = append(turns, g.turns()...)
	}
	for _, g := range turns {
		results, err := b.measure(ctx, g)
		if err != nil {
			return err
		}
		for i, r := range results {
			label := g.name + " " + g.workloads[i]
			cells := b.cells(r, func(micros float64) float64 { return micros })
			if !b.peersOnly {
				cells = append(cells, s.judge(label, r, g.targets[g.workloads[i]])...)
			}
			t.row(label, cells)
		}
	}
	switch {
	case b.peersOnly:
		return nil
	case len(s.ratios) == 0:
		return errors.New("no peer ran these groups, so nothing was compared")
	}
	fmt.Fprintf(b.out, "\n%v\n", s)
	if len(s.missed) == 0 {
		return nil
	}
	if !b.markdown {
		fmt.Fprintf(b.out, "Missed: %s.\n", strings.Join(s.missed, ", "))
	}
	return errMissed
}

// A score sums up the rows so far.
type score struct {
	labels      []string
	ratios      []float64 // There is one for each label.
	missed      []string
	withoutPeer int
}

// judge counts a row, and returns its ratio, target and verdict.
func (s *score) judge(label string, r result, target float64) []string {
	ratio, ok := r.ratio()
	cells := []string{fmt.Sprintf("%.2f", ratio), fmt.Sprintf("%.2f", target), ""}
	if !ok {
		s.withoutPeer++
		return []string{absent, cells[1], "no peer"}
	}
	s.labels, s.ratios = append(s.labels, label), append(s.ratios, ratio)
	if ratio > target {
		s.missed = append(s.missed, label+" "+cells[0])
		cells[2] = "missed"
	}
	return cells
}

func (s score) String() string {
	worst := slices.Max(s.ratios)
	text := fmt.Sprintf("The geometric mean of the ratios is %.2f, the median %.2f, and the worst %.2f (%s).\n",
		geometricMean(s.ratios), median(s.ratios), worst, s.labels[slices.Index(s.ratios, worst)])
	text += fmt.Sprintf("Rows that miss their targets: %d of %d.", len(s.missed), len(s.ratios))
	if s.withoutPeer > 0 {
		text += fmt.Sprintf(" No peer ran %d more.", s.withoutPeer)
	}
	return text
}

func geometricMean(values []float64) float64 {
	var sumOfLogs float64
	for _, v := range values {
		sumOfLogs += math.Log(v)
	}
	return math.Exp(sumOfLogs / float64(len(values)))
}
