package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
)

var errMissed = errors.New("a ratio has missed its target")

// compare prints a row for each workload as soon as its group has run.
func (b *bench) compare(ctx context.Context) error {
	var last []string
	if !b.peersOnly {
		last = []string{"ratio", "target", "result"}
	}
	t := b.newTable("microseconds", last...)
	var s score
	for _, g := range b.groups {
		results, err := b.measure(ctx, g)
		if err != nil {
			return err
		}
		for i, r := range results {
			label := g.name + " " + g.workloads[i]
			cells := b.cells(r, func(micros float64) float64 { return micros })
			if !b.peersOnly {
				cells = append(cells, s.judge(label, r, g.targets[i])...)
			}
			t.row(label, cells)
		}
	}
	switch {
	case b.peersOnly:
		return nil
	case s.compared == 0:
		return errors.New("no peer ran these groups, so nothing was compared")
	}
	fmt.Fprintf(b.out, "\n%v\n", s)
	if len(s.missed) > 0 {
		return errMissed
	}
	return nil
}

// A score sums up the rows so far.
type score struct {
	compared, withoutPeer int
	sumOfLogs             float64
	missed                []string
}

// judge counts a row, and returns its ratio, target and verdict.
func (s *score) judge(label string, r result, target float64) []string {
	ratio, ok := r.ratio()
	cells := []string{fmt.Sprintf("%.2f", ratio), fmt.Sprintf("%.2f", target), ""}
	if !ok {
		s.withoutPeer++
		return []string{absent, cells[1], "no peer"}
	}
	s.compared++
	s.sumOfLogs += math.Log(ratio)
	if ratio > target {
		s.missed = append(s.missed, label+" "+cells[0])
		cells[2] = "missed"
	}
	return cells
}

func (s score) String() string {
	text := fmt.Sprintf("Geometric mean %.2f; missed %d of %d: %s.", math.Exp(s.sumOfLogs/float64(s.compared)),
		len(s.missed), s.compared, cmp.Or(strings.Join(s.missed, ", "), "none"))
	if s.withoutPeer > 0 {
		text += fmt.Sprintf(" No peer ran %d more.", s.withoutPeer)
	}
	return text
}
