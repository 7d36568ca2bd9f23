package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A bench is one run of the program.
type bench struct {
	options
	out, log   io.Writer
	contenders []contender // Starling is the last.
	software   []string    // Each is a name and a version.
}

func (b *bench) run(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "starling-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if b.charts != "" {
		if err := os.MkdirAll(b.charts, 0o777); err != nil {
			return err
		}
	}
	if err := b.enterPeers(ctx, scratch); err != nil {
		return err
	}
	if err := b.enterStarling(ctx, scratch); err != nil {
		return err
	}
	cores, err := keepToTwoCores()
	if err != nil {
		return err
	}
	fmt.Fprintf(b.out, "%s, %d cores in use; %s; %s.\n%s.\n\n", processor(), cores, kernel(), runtime.Version(), strings.Join(b.software, ", "))
	if b.charts != "" {
		return b.sweep(ctx)
	}
	return b.compare(ctx)
}

// enterPeers keeps the peers that can run a job of two ranks.
func (b *bench) enterPeers(ctx context.Context, scratch string) error {
	for _, l := range libraries {
		found, err := l.install(ctx, *b.prefixes[l], scratch)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			b.leaveOut(l.name, err)
			continue
		}
		entered := len(b.contenders)
		for _, c := range l.contenders(found) {
			if _, err := c.measure(ctx, group{workloads: []string{"barrier:0"}}); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				b.leaveOut(c.name, err)
			} else {
				b.contenders = append(b.contenders, c)
			}
		}
		if len(b.contenders) > entered {
			b.software = append(b.software, l.name+" "+found.version)
		}
	}
	if len(b.contenders) == 0 {
		return errNoPeer
	}
	return nil
}

func (b *bench) enterStarling(ctx context.Context, scratch string) error {
	if b.peersOnly {
		return nil
	}
	bin := b.bin
	if bin == "" {
		bin = scratch
		build := command{args: []string{"go", "build", "-C", "..", "-o", bin, "./cmd/mpirun", "./cmd/mpibench"}}
		if _, err := build.output(ctx); err != nil {
			return fmt.Errorf("cannot build Starling; use go run -C bench . in its source tree, or give -bin: %w", err)
		}
	}
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	banner, err := command{args: []string{filepath.Join(bin, "mpirun"), "--version"}}.output(ctx)
	if err != nil {
		return fmt.Errorf("cannot run Starling's mpirun: %w", err)
	}
	_, version, _ := strings.Cut(banner, "(Starling) ")
	b.contenders = append(b.contenders, starling(bin))
	b.software = slices.Insert(b.software, 0, starlingName+" "+strings.TrimSpace(version))
	return nil
}

func (b *bench) leaveOut(what string, why error) {
	fmt.Fprintf(b.log, "bench: leaving out %s: %v\n", what, why)
}
