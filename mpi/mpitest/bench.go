package mpitest

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/mpi"
)

// Bench runs the ranks as processes. All call round the same number of times, and b reports the slowest.
// setup runs once on each rank, untimed.
//
// Bench takes the place of b.Loop, and follows -benchtime and -benchmem. As under [RunProcs], each process
// runs the benchmark from its start up to this call. mpi_check is off.
func Bench(b *testing.B, ranks int, setup func(world *mpi.Comm) (round func() error), opts ...mpi.Option) {
	b.Helper()
	switch inRank := os.Getenv(testVariable); {
	case ranks < 1 || setup == nil:
		b.Fatalf("mpitest: a benchmark needs a setup and at least 1 rank, not %d", ranks)
	case b.Name() == "":
		b.Fatal("mpitest: Bench needs go test -bench, as the ranks find the benchmark by its name")
	case inRank == "":
		launchBench(b, ranks, opts)
		return
	case inRank == b.Name():
		mpi.Main(func(_ context.Context, world *mpi.Comm) error { return timeRounds(world, setup(world)) }, opts...)
	}
	b.SkipNow()
}

// Rank 0 prints these, before the first round and after the last. The end has the number of rounds, and the most
// nanoseconds, allocations and bytes that they have taken on any rank.
const (
	startMark = testVariable + " start\n"
	endMark   = testVariable + " end %d %d %d %d\n"
)

// timeRounds runs rounds in growing batches, between which the ranks learn whether the slowest has used the time.
func timeRounds(world *mpi.Comm, round func() error) error {
	if round == nil {
		return fmt.Errorf("mpitest: %w: setup has returned no round", mpi.ErrArg)
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Print(startMark)
	}
	var before, after runtime.MemStats
	var own, slowest time.Duration
	rounds := 0
	runtime.ReadMemStats(&before)
	for batch := nextBatch(0, 0); batch > 0; batch = nextBatch(rounds, slowest) {
		start := time.Now()
		for range batch {
			if err := round(); err != nil {
				return err
			}
		}
		own, rounds = own+time.Since(start), rounds+batch
		if err := world.Allreduce(mpi.Ptr(&slowest), mpi.Ptr(&own), mpi.Max); err != nil {
			return err
		}
	}
	runtime.ReadMemStats(&after)
	memory, err := mpi.AllreduceValue(world, [2]uint64{after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc}, mpi.Max)
	if err == nil && world.Rank() == 0 {
		fmt.Printf(endMark, rounds, slowest, memory[0], memory[1])
	}
	return err
}

// benchTime is a duration, or a count such as "100x".
func benchTime() string { return flag.Lookup("test.benchtime").Value.String() }

// nextBatch returns how many rounds to add to those that have taken some time.
func nextBatch(rounds int, took time.Duration) int {
	const maxRounds, maxGrowth = 1e9, 100
	if count, err := strconv.Atoi(strings.TrimSuffix(benchTime(), "x")); err == nil {
		return count - rounds
	}
	goal, _ := time.ParseDuration(benchTime()) // Package testing has checked it.
	if took >= goal {
		return 0
	}
	growth := min(float64(goal-took)/float64(took+1), maxGrowth)
	return min(int(growth*float64(rounds))+1, maxRounds-rounds)
}

// benchFraming matches what package testing prints in a rank.
var benchFraming = regexp.MustCompile(`^((goos|goarch|pkg|cpu): |--- SKIP: |(PASS|FAIL)\n|\n)`)

func launchBench(b *testing.B, ranks int, opts []mpi.Option) {
	job := newJob(b, ranks, hangTimeout(opts), "-test.run=^$", "-test.bench="+exactly(b.Name()), "-test.benchtime="+benchTime())
	from, to := io.Pipe()
	job.Stdout, job.Stderr = to, to
	var status int
	go func() {
		status = launcher.Run(b.Context(), job)
		to.Close()
	}()
	output := bufio.NewReader(from)
	// readTo logs the ranks' lines up to the next mark, and returns that, or "" once the job has ended.
	readTo := func() string {
		for {
			line, err := output.ReadString('\n')
			text, mark, found := strings.Cut(line, testVariable+" ")
			if text != "" && !benchFraming.MatchString(text) {
				b.Log(strings.TrimSpace(text))
			}
			if found {
				return testVariable + " " + mark
			} else if err != nil {
				return ""
			}
		}
	}

	// The ranks have their own loop. This one runs b's timer meanwhile, and keeps b from being run again.
	mark := readTo()
	for mark != "" && b.Loop() {
		if mark == startMark {
			mark = readTo()
		}
	}
	for readTo() != "" {
	}
	var took, allocations, bytes int
	if status != 0 {
		b.Fatalf("the job ended with status %d", status)
	} else if _, err := fmt.Sscanf(mark, endMark, &b.N, &took, &allocations, &bytes); err != nil {
		b.Fatal("the processes never reached Bench: the benchmark must take the same course each time it runs")
	}
	b.ReportMetric(float64(took)/float64(b.N), "ns/op")
	b.ReportMetric(float64(allocations/b.N), "allocs/op")
	b.ReportMetric(float64(bytes/b.N), "B/op")
}
