package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result holds one workload's microseconds, by contender and round.
type result map[string][]float64

// workloadsPerTurn keeps the jobs that are compared close in time. A host moves a virtual machine's
// cores nearer and further apart within seconds.
const workloadsPerTurn = 3

// turns cuts a group into parts, each of which a contender runs before the next contender does.
func (g group) turns() (parts []group) {
	each := workloadsPerTurn
	if g.start {
		each = 1 // Each of these workloads is a job.
	}
	for workloads := range slices.Chunk(g.workloads, each) {
		g.workloads = workloads
		parts = append(parts, g)
	}
	return parts
}

// inTurnOrder puts Starling after the first peer, so that it runs right beside two of them.
func (b *bench) inTurnOrder() []contender {
	order := slices.Clone(b.contenders)
	if last := len(order) - 1; !order[last].isPeer() {
		order = slices.Insert(order[:last], 1, order[last])
	}
	return order
}

// measure returns a result for each workload of a turn. All contenders run in each round, so that a
// slow spell of the machine falls on all. A peer that fails loses its figures for these workloads.
func (b *bench) measure(ctx context.Context, g group) ([]result, error) {
	results := make([]result, len(g.workloads))
	for i := range results {
		results[i] = result{}
	}
	failed := map[string]bool{}
	for range b.rounds {
		for _, c := range b.inTurnOrder() {
			if failed[c.name] || c.sitsOut != nil && c.sitsOut(g.setting) {
				continue
			}
			times, err := c.measure(ctx, g)
			switch {
			case ctx.Err() != nil:
				return nil, context.Cause(ctx)
			case err != nil && !c.isPeer():
				return nil, fmt.Errorf("%s failed in %s: %w", c.name, g.name, err)
			case err != nil:
				b.leaveOut(c.name+" from "+g.name+" "+strings.Join(g.workloads, " "), err)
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
	if g.start {
		return c.timeStarts(ctx, g)
	}
	printed, err := c.job(g.setting).with(g.workloads...).output(ctx)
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
		if _, err := c.job(setting{ranks: ranks}).output(ctx); err != nil {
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

// fastestPeer returns the times of the peer whose median is least, or nil. Taking each round's
// fastest would compare Starling with the luckiest of several.
func (r result) fastestPeer() (fastest []float64) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if name != starlingName && (fastest == nil || median(r[name]) < median(fastest)) {
			fastest = r[name]
		}
	}
	return fastest
}

// ratio is the median over the rounds of Starling's time divided by the fastest peer's in the same round.
func (r result) ratio() (ratio float64, ok bool) {
	peer := r.fastestPeer()
	if r[starlingName] == nil || peer == nil {
		return 0, false
	}
	var ratios []float64
	for round, ours := range r[starlingName] {
		ratios = append(ratios, ours/peer[round])
	}
	return median(ratios), true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
