// Mpibench measures Starling's speed. Run it under mpirun, and see mpibench --help. Its workloads, method
// and output are those of bench/peer.c, which does the same work with any C MPI.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
	"github.com/starling-mpi/starling/internal/version"
	"github.com/starling-mpi/starling/mpi"
)

const usage = `usage: mpirun -np RANKS mpibench WORKLOAD[:N]...
       mpirun -np RANKS mpibench tune [-o FILE] [COLLECTIVE]...

  mpirun -np 2 mpibench latency:8 stream:1048576    one line each: WORKLOAD:N MICROSECONDS
  mpirun -np 4 mpibench allreduce                   a table over sizes
  mpirun -np 8 mpibench tune                        times coll/tuned's algorithms, and writes rules.toml

A figure is the median time of one operation over 5 batches of about 40 ms, on the slowest rank. For a
file, which is made in the working folder, it is the median of 9 calls.
A table's MB/s is N divided by that time.

`

func main() {
	args := os.Args[1:]
	switch {
	case slices.ContainsFunc(args, isFlag("help", "h")):
		fmt.Print(help())
	case slices.ContainsFunc(args, isFlag("version", "V")):
		fmt.Println("mpibench (Starling)", version.Number)
	case len(args) > 0 && args[0] == "tune":
		tuneMain(args[1:])
	default:
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error { return run(ctx, world, args, os.Stdout) })
	}
}

func isFlag(names ...string) func(string) bool {
	return func(arg string) bool {
		return strings.HasPrefix(arg, "-") && slices.Contains(names, strings.TrimLeft(arg, "-"))
	}
}

// help returns the text of --help.
func help() string {
	var b strings.Builder
	b.WriteString(usage)
	for _, wl := range workloads {
		fmt.Fprintf(&b, "  %-19s %s\n", wl.name, wl.help)
	}
	return b.String()
}

// A task is one argument.
type task struct {
	*workload
	text  string
	n     int
	table bool // No N was given.
}

func parseTask(arg string) (task, error) {
	name, number, hasNumber := strings.Cut(arg, ":")
	i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
	if i < 0 {
		var names []string
		for _, w := range workloads {
			names = append(names, w.name)
		}
		return task{}, fmt.Errorf("no workload is named %q; %s", name, spelling.Advice(name, names))
	}
	t := task{workload: &workloads[i], text: arg, table: !hasNumber}
	var err error
	if t.n, err = strconv.Atoi(number); hasNumber && (err != nil || t.n < t.scale.least || t.n > t.scale.most) {
		return task{}, fmt.Errorf("%s: N must be a number of %s from %d to %d", arg, t.scale.unit, t.scale.least, t.scale.most)
	}
	return t, nil
}

func run(ctx context.Context, world *mpi.Comm, args []string, out io.Writer) error {
	tasks := make([]task, len(args))
	for i, arg := range args {
		var err error
		if tasks[i], err = parseTask(arg); err != nil {
			return err
		}
	}
	if len(tasks) > 0 && world.Size() < 2 {
		return fmt.Errorf("%s needs at least 2 ranks: start it with mpirun -np 2", args[0])
	}
	if world.Rank() != 0 {
		out = io.Discard
	}
	for _, t := range tasks {
		if err := t.run(ctx, world, out); err != nil {
			return err
		}
	}
	return nil
}

func (t task) run(ctx context.Context, world *mpi.Comm, out io.Writer) error {
	if !t.table {
		micros, err := t.measure(ctx, world, t.n)
		if err == nil {
			fmt.Fprintf(out, "%s %.4f\n", t.text, micros)
		}
		return err
	}
	fmt.Fprintf(out, "# %s on %d ranks\n%12s %14s %12s\n", t.name, world.Size(), t.scale.unit, "microseconds", "MB/s")
	for _, n := range t.scale.steps {
		micros, err := t.measure(ctx, world, n)
		if err != nil {
			return err
		}
		rate := "-"
		if t.scale.unit == "bytes" && n > 0 {
			rate = fmt.Sprintf("%.0f", float64(n)/micros)
		}
		fmt.Fprintf(out, "%12d %14.4f %12s\n", n, micros, rate)
	}
	return nil
}
