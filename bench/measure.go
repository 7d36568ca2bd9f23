package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result holds one workload's microseconds, by contender and round.
type result map[string][]float64

// measure returns a result for each workload of a group. The contenders take turns, so that a slow
// spell of the machine falls on all. A peer that fails loses all its figures in the group.
func (b *bench) measure(ctx context.Context, g group) ([]result, error) {
	results := make([]result, len(g.workloads))
	for i := range results {
		results[i] = result{}
	}
	failed := map[string]bool{}
	for range b.rounds {
		for _, c := range b.contenders {
			if failed[c.name] || slices.Contains(c.sitsOut, g.name) {
				continue
			}
			times, err := c.measure(ctx, g)
			switch {
			case ctx.Err() != nil:
				return nil, context.Cause(ctx)
			case err != nil && !c.isPeer():
				return nil, fmt.Errorf("%s failed in %s: %w", c.name, g.name, err)
			case err != nil:
				b.leaveOut(c.name+" from "+g.name, err)
				failed[c.name] = true
				for _, r := range results {
					delete(r, c.name)
				}
			}
			for i, micros := range times {
				results[i][c.name] = append(results[i][c.name], micros)
			}
		}
	}
	return results, nil
}

// measure returns the microseconds of each workload of a group.
func (c contender) measure(ctx context.Context, g group) ([]float64, error) {
	if g.name == start {
		return c.timeStarts(ctx, g)
	}
	ranks := 2
	if g.name == crowded {
		ranks = 8
	}
	printed, err := c.job(g.name, ranks).with(g.workloads...).output(ctx)
	if err != nil {
		return nil, err
	}
	return parseTimes(printed, g.workloads)
}

func (c contender) timeStarts(ctx context.Context, g group) (times []float64, err error) {
	for _, workload := range g.workloads {
		ranks, err := strconv.Atoi(strings.TrimPrefix(workload, "ranks:"))
		if err != nil {
			return nil, fmt.Errorf("%s is not of the form ranks:N", workload)
		}
		began := time.Now()
		if _, err := c.job(g.name, ranks).output(ctx); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began).Seconds()*1e6)
	}
	return times, nil
}

// parseTimes finds each workload's line among whatever else a library prints.
func parseTimes(printed string, workloads []string) (times []float64, err error) {
	figures := map[string]string{}
	for line := range strings.Lines(printed) {
		if fields := strings.Fields(line); len(fields) == 2 {
			figures[fields[0]] = fields[1]
		}
	}
	for _, workload := range workloads {
		micros, err := strconv.ParseFloat(figures[workload], 64)
		if err != nil || !(micros > 0) || math.IsInf(micros, 0) {
			return nil, fmt.Errorf("it printed no time for %s%s", workload, quote(printed))
		}
		times = append(times, micros)
	}
	return times, nil
}

// ratio is the median over the rounds of Starling's time divided by that round's fastest peer's.
func (r result) ratio() (ratio float64, ok bool) {
	if r[starlingName] == nil || len(r) < 2 {
		return 0, false
	}
	var ratios []float64
	for round, ours := range r[starlingName] {
		fastest := math.Inf(1)
		for name, times := range r {
			if name != starlingName {
				fastest = min(fastest, times[round])
			}
		}
		ratios = append(ratios, ours/fastest)
	}
	return median(ratios), true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
