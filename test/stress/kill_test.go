package stress

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var (
	kills    = flag.Int("kill.runs", 0, "jobs to kill on each fabric, which must then end within 2 seconds")
	killSeed = flag.Uint64("kill.seed", 1, "decides who is killed, and when")
)

// A death comes some time after its rank has reached a stage.
type death struct {
	rank  int
	stage string
	delay time.Duration
}

var stages = []string{"main", "Init", "work", "Finalize"}

func (d death) reach(stage string) {
	if stage != d.stage || os.Getenv("OMPI_COMM_WORLD_RANK") != strconv.Itoa(d.rank) {
		return
	}
	time.AfterFunc(d.delay, func() {
		fmt.Println("killed at", time.Now().UnixNano())
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	})
	if stage == "main" {
		time.Sleep(time.Hour)
	}
}

// doomed does checked work until one rank is killed. The others say what they were told.
func doomed() {
	signal.Ignore(syscall.SIGTERM)
	var d death
	_, err := fmt.Sscan(os.Args[1], &d.rank, &d.stage, &d.delay)
	must(err)
	survivor := os.Getenv("OMPI_COMM_WORLD_RANK") != strconv.Itoa(d.rank)
	if survivor {
		fmt.Println("born")
	}

	d.reach("main")
	d.reach("Init")
	s, err := mpi.Init()
	if err == nil {
		d.reach("work")
		rounds := 1 << 60
		if d.stage == "Finalize" {
			rounds = 1
		}
		err = checkedWork(s.World(), rounds)
		d.reach("Finalize")
		err = errors.Join(err, s.Finalize())
	}
	switch {
	case !survivor:
		time.Sleep(time.Hour)
	case errors.Is(err, mpi.ErrPeerLost), err == nil && d.stage == "Finalize":
		fmt.Println("as it should be")
	default:
		fmt.Println("wrong:", err)
	}
}

// checkedWork passes messages of each protocol round a ring, reduces, and puts into a window.
func checkedWork(world *mpi.Comm, rounds int) error {
	const longest = 200_000
	me, size := world.Rank(), world.Size()
	from, to := (me+size-1)%size, (me+1)%size
	window, err := mpi.NewWindow(world, make([]int, longest))
	if err != nil {
		return err
	}
	src, dst := make([]int, longest), make([]int, longest)
	for round := range rounds {
		for _, count := range []int{1, 1000, 20_000, longest} {
			value := func(rank int) int { return 1 + rank + size*(count+longest*round) }
			check := func(what string, got []int, want int) {
				if i := slices.IndexFunc(got[:count], func(n int) bool { return n != want }); i >= 0 {
					fmt.Printf("wrong: element %d of %d in a %s is %d, not %d\n", i, count, what, got[i], want)
				}
			}
			for i := range count {
				src[i] = value(me)
			}
			if _, err := world.Sendrecv(mpi.Slice(dst), from, 0, mpi.Slice(src[:count]), to, 0); err != nil {
				return err
			}
			check("message", dst, value(from))
			if err := errors.Join(window.Put(src[:count], to, 0), window.Fence()); err != nil {
				return err
			}
			check("window", window.Local(), value(from))
			if err := world.Allreduce(mpi.Slice(dst[:count]), mpi.Slice(src[:count]), mpi.Sum); err != nil {
				return err
			}
			check("sum", dst, size*value(0)+size*(size-1)/2)
		}
	}
	return nil
}

// This is the one fault of UCX's that docs/ucx.md admits.
var ucxConnectsToTheDead = regexp.MustCompile(`tcp_iface.c:\d+ +Assertion .ep->conn_state != UCT_TCP_EP_CONN_STATE_CLOSED`)

// A random rank is killed at a random moment. The launcher is told to spare the survivors, so each has
// to find out for itself.
func TestKillAtAnyMoment(t *testing.T) {
	const ranks = 4
	runs, limit := testenv.Pick(1, len(stages)), 20*time.Second
	if *kills > 0 {
		runs, limit = *kills, 2*time.Second
	}
	random, turn := rand.New(rand.NewPCG(*killSeed, 0)), 0
	for _, f := range testenv.First(2, testfabric.AsProcesses()...) {
		t.Run(f.Name, func(t *testing.T) {
			mpirun := append(f.Mpirun(t, ranks), "--mca", "odls_base_sigkill_timeout", "30", testjob.Program(t, "doomed"))
			var took []time.Duration
			for range runs {
				d := death{random.IntN(ranks), stages[turn%len(stages)], time.Duration(random.IntN(1<<(8+random.IntN(9)))) * time.Microsecond}
				turn++
				took = append(took, runDoomed(t, mpirun, d))
				assert.Less(t, took[len(took)-1], limit, "%+v", d)
			}
			slices.Sort(took)
			t.Logf("%d jobs ended a median of %v after the kill, and at most %v", runs, took[runs/2], took[runs-1])
		})
	}
}

// runDoomed returns how long the job outlived its rank. testjob checks that no process is left.
func runDoomed(t *testing.T, mpirun []string, d death) time.Duration {
	scratch := t.TempDir()
	r := testjob.Command{
		Args: slices.Concat(mpirun, []string{fmt.Sprint(d.rank, " ", d.stage, " ", int64(d.delay))}),
		Env:  []string{"TMPDIR=" + scratch, "UCX_POSIX_DIR=" + scratch},
	}.Run(t)
	ended := time.Now()

	r.Exits(128+9, fmt.Sprintf("rank %d on", d.rank))
	assert.NotContains(t, r.Stdout, "wrong", r)
	aborted := len(ucxConnectsToTheDead.FindAllString(r.Stderr, -1))
	if aborted > 0 {
		t.Logf("%+v: UCX has aborted %d survivors", d, aborted)
	}
	assert.Equal(t, strings.Count(r.Stdout, "born"), strings.Count(r.Stdout, "as it should be")+aborted, r)
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left, r)

	nanos := field(r.Stdout, "killed at")
	require.Positive(t, nanos, r)
	return ended.Sub(time.Unix(0, int64(nanos)))
}
