// Bench runs mpibench beside the Open MPI and MPICH of this machine, which do the same work in
// peer.c, and holds it to the ratios in targets.tsv. See go run -C bench . -help.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

const usage = `usage: go run -C bench . [OPTION]... [GROUP[/WORKLOAD]]...

Compares Starling with the Open MPI and MPICH that are installed, on two cores. The contenders take
turns every three workloads. A row's peer is the one with the least median time, and its ratio is the
median over the rounds of Starling's time divided by that peer's in the same round. The status is 1 if
a ratio misses its target. A row takes about 10 seconds, and a sweep about 2 minutes. Relative paths
start from the folder bench.

Groups: %s

`

type options struct {
	prefixes  map[*library]*string
	bin       string
	peersOnly bool
	rounds    int
	markdown  bool
	charts    string // It is the folder of a sweep, and empty for a comparison.
	largest   int
	groups    []group
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	o, err := parseOptions(args, stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "bench: %v\nSee go run -C bench . -help.\n", err)
		return 2
	}
	b := &bench{options: o, out: stdout, log: stderr}
	if err := b.run(ctx); err != nil {
		if !errors.Is(err, errMissed) {
			fmt.Fprintln(stderr, "bench:", err)
		}
		return 1
	}
	return 0
}

func parseOptions(args []string, help io.Writer) (options, error) {
	all, err := parseTargets(targets)
	if err != nil {
		return options{}, err
	}
	var o options
	flags := o.declare()
	var names []string
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		names = append(names, flags.Arg(0))
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(help, usage, groupNames(all))
		flags.SetOutput(help)
		flags.PrintDefaults()
	}
	if err != nil {
		return o, err
	}

	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	switch {
	case o.rounds < 1:
		return o, fmt.Errorf("-rounds must be at least 1, not %d", o.rounds)
	case o.largest < 1 || o.largest > largestMessage:
		return o, fmt.Errorf("-largest must be from 1 to %d bytes, not %d", largestMessage, o.largest)
	case o.peersOnly && o.bin != "":
		return o, errors.New("-peers-only leaves Starling out, so it takes no -bin")
	case o.charts == "" && (given["sweep"] || given["largest"]):
		return o, errors.New("a sweep needs a folder for its charts: -sweep FOLDER")
	case o.charts != "" && len(names) > 0:
		return o, fmt.Errorf("a sweep takes no group, but got %q", names[0])
	case o.charts != "" && !given["rounds"]:
		o.rounds = 1
	}
	o.groups, err = selectGroups(all, names)
	return o, err
}

func (o *options) declare() *flag.FlagSet {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	o.prefixes = map[*library]*string{}
	for _, l := range libraries {
		o.prefixes[l] = flags.String(l.flag, "", "the `prefix` under which "+l.name+" is installed (default: look on PATH)")
	}
	flags.StringVar(&o.bin, "bin", "", "a `folder` that holds Starling's mpirun and mpibench (default: build them)")
	flags.BoolVar(&o.peersOnly, "peers-only", false, "leave Starling out")
	flags.IntVar(&o.rounds, "rounds", 5, "how often to measure each figure; a sweep does so once unless told")
	flags.BoolVar(&o.markdown, "markdown", false, "print Markdown")
	flags.StringVar(&o.charts, "sweep", "", "measure latency and stream over sizes, and draw latency.svg and bandwidth.svg in this `folder`")
	flags.IntVar(&o.largest, "largest", largestMessage, "the `bytes` at which a sweep ends")
	return flags
}
