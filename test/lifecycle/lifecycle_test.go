// Package lifecycle_test checks how a program joins a job and how it leaves, for good or ill.
package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){
		"tidy":      tidy,
		"survivors": survivors,
		"doomed":    doomed,
		"stalling":  inMain(stalling),
		"bigWindow": inMain(bigWindow),

		"waitsForTheDeparted": inMain(waitsForTheDeparted),
		"legalDeparture":      inMain(legalDeparture),
		"servesInFinalize":    inMain(servesInFinalize),
		"servesAfterAPause":   servesAfterAPause,
		"leavesADoneChannel":  inMain(leavesADoneChannel),
		"deferred":            deferred,
		"recovers":            recovers,
		"slowToRelease":       slowToRelease,
		"orphaned":            inMain(orphaned),
		"impatient":           func() { mpi.Main(orphaned, mpi.WithParam("mpi_hang_notice", "1s")) },

		"hello": inMain(func(_ context.Context, world *mpi.Comm) error {
			fmt.Println(world.Rank(), "of", world.Size())
			return nil
		}),
		"meets": inMain(func(_ context.Context, world *mpi.Comm) error { return world.Barrier() }),
		"fails": inMain(func(_ context.Context, world *mpi.Comm) error {
			if world.Rank() == world.Size()-1 {
				return errors.New("no input file")
			}
			return world.Barrier()
		}),
		"careless": inMain(func(_ context.Context, world *mpi.Comm) error {
			r := world.Irecv(mpi.Buffer{}, 0, 0)
			r.Cancel()
			fmt.Println(mpi.WaitAll(r) != nil)
			fmt.Println(world.Send(mpi.Buffer{}, 9, 0) != nil)
			return nil
		}),
	})
}

func inMain(body func(context.Context, *mpi.Comm) error) func() { return func() { mpi.Main(body) } }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// resources lists the sockets, epoll sets and shared memory that this process holds.
func resources() (held []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			held = append(held, target)
		}
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "memfd:") {
			held = append(held, line)
		}
	}
	return held
}

// tidy uses a session, leaves work unfinished, and prints what Finalize has left behind.
func tidy() {
	r, w, err := os.Pipe() // which makes the runtime open its own poller
	must(errors.Join(err, r.Close(), w.Close()))
	before := map[string]int{}
	for _, resource := range resources() {
		before[resource]++
	}

	s, err := mpi.Init()
	must(err)
	world := s.World()
	c, err := world.Dup()
	must(err)
	data := make([]byte, world.Size()<<18)
	for range 100 {
		must(c.Barrier())
	}
	must(mpi.WaitAll(c.Ialltoall(mpi.Slice(data), mpi.Slice(data))))
	unfinished := []mpi.Request{world.Irecv(mpi.Slice(data), mpi.AnySource, 1)}
	if world.Rank() == 0 {
		unfinished = append(unfinished, c.Ibarrier(), world.Issend(mpi.Buffer{}, 1, 2))
	}
	done := unfinished[0].Done()
	must(s.Finalize())

	<-done
	errs := []error{world.Send(mpi.Buffer{}, 0, 0), c.Barrier(), s.Finalize()}
	for _, r := range unfinished {
		errs = append(errs, mpi.WaitAll(r))
	}
	for _, err := range errs {
		if !errors.Is(err, mpi.ErrClosed) {
			fmt.Println("not ErrClosed:", err)
		}
	}
	must(goleak.Find())
	for _, resource := range resources() {
		if before[resource]--; before[resource] < 0 {
			fmt.Println("left:", resource)
		}
	}
	fmt.Println("done")
}

func onEachFabric(t *testing.T, test func(t *testing.T, mpirun []string)) {
	for _, f := range testfabric.All() {
		if f.Processes {
			t.Run(f.Name, func(t *testing.T) { test(t, f.Mpirun(t, 3)) })
		}
	}
}

func TestNothingOutlivesFinalize(t *testing.T) {
	onEachFabric(t, func(t *testing.T, mpirun []string) {
		result := testjob.Command{Args: append(mpirun, testjob.Program(t, "tidy"))}.Run(t).OK()
		require.Equal(t, []string{"done", "done", "done"}, result.Lines())
	})
}

// survivors lets the last rank die while the others wait in different ways.
func survivors() {
	signal.Ignore(syscall.SIGTERM)
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		must(world.Barrier())
		var err error
		switch world.Rank() {
		case 0:
			must(world.Send(mpi.Buffer{}, 2, 0))
			err = world.Send(mpi.Slice(make([]byte, 1<<20)), 2, 1)
		case 1:
			must(world.Send(mpi.Buffer{}, 2, 0))
			_, err = world.Probe(ctx, mpi.AnySource, 0)
		case 2:
			for range 2 {
				_, err := world.Recv(mpi.Buffer{}, mpi.AnySource, 0)
				must(err)
			}
			must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			runtime.Goexit()
		}
		<-ctx.Done()
		fmt.Println(errors.Is(err, mpi.ErrPeerLost), errors.Is(world.Barrier(), mpi.ErrPeerLost), errors.Is(context.Cause(ctx), mpi.ErrPeerLost))
		return err
	})
}

func TestSurvivorsHearOfADeath(t *testing.T) {
	onEachFabric(t, func(t *testing.T, mpirun []string) {
		result := testjob.Command{Args: append(mpirun, testjob.Program(t, "survivors"))}.Run(t).Exits(128+9, "rank 2")
		require.Equal(t, []string{"true true true", "true true true"}, result.Lines())
	})
}

func TestWithoutALauncher(t *testing.T) {
	require.Equal(t, "0 of 1\n", testjob.Command{Args: []string{testjob.Program(t, "hello")}}.Run(t).OK().Stdout)
	testjob.Command{Args: []string{testjob.Program(t, "fails")}}.Run(t).Exits(1, "rank 0", "no input file")
}

func TestMainAbortsWithTheBodysError(t *testing.T) {
	result := testjob.Mpirun(t, "-np", "2", testjob.Program(t, "fails")).Exits(1, "rank 1", "no input file")
	require.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
}

func TestErrorsAreFatalOnRequest(t *testing.T) {
	careless := testjob.Program(t, "careless")
	require.Equal(t, "true\ntrue\n", testjob.Mpirun(t, "-np", "1", careless).OK().Stdout)
	result := testjob.Mpirun(t, "-np", "1", "--mca", "mpi_errors_are_fatal", "1", careless).Exits(1, "Send to 9, tag 0: invalid rank")
	require.Equal(t, "true\n", result.Stdout, "a canceled receive is what the program asked for")
}

func TestInitExplainsItself(t *testing.T) {
	meets := testjob.Program(t, "meets")
	for options, want := range map[string]string{
		"--mca btl self":                "add a transport that reaches it",
		"--mca btl self,vadr":           "did you mean vader",
		"--mca btl_sm_eager_limit lots": "btl_sm_eager_limit",
		"-x OMPI_MCA_btl=tcp " + meets + " : -np 1 -x OMPI_MCA_btl=sm": `btl is "self,tcp" on rank 0 but "self,vader" on rank 2`,
	} {
		result := testjob.Mpirun(t, append(strings.Fields("-np 2 "+options), meets)...).Exits(1, want)
		require.Equal(t, 1, strings.Count(result.Stderr, want), result.Stderr)
	}
}

func TestVerboseNamesEachPeersTransport(t *testing.T) {
	testjob.Mpirun(t, "-np", "3", "--mca", "mpi_pretend_nodes", "a,a,b", "--mca", "btl_base_verbose", "100", "--mca", "coll", "tuned", testjob.Program(t, "tidy")).
		Exits(0, "/a is reached by vader", "/b is reached by tcp")
}

func TestHeatFromItsFolder(t *testing.T) {
	heat, err := filepath.Abs("../../examples/heat")
	require.NoError(t, err)
	var pictures [][]byte
	for _, ranks := range []string{"1", "4"} {
		picture := filepath.Join(t.TempDir(), "heat.png")
		result := testjob.Mpirun(t, "-np", ranks, heat, "-width", "90", "-height", "60", "-o", picture).OK()
		require.Contains(t, result.Stdout, "sweep   100  residual")
		data, err := os.ReadFile(picture)
		require.NoError(t, err)
		pictures = append(pictures, data)
	}
	require.Equal(t, pictures[0], pictures[1])
}
