package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){"checked": func() { mpi.Main(checked) }, "failing": failing, "saving": func() { mpi.Main(saving) }})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const mebibyte = 1 << 20

// checked sends a mebibyte between every two ranks, and prints how much its host sent through each
// interface. That tells which transports were used, whatever the library believes.
func checked(_ context.Context, world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	message := func(from, to int) []byte { return bytes.Repeat([]byte{byte(from), byte(to), 0, 0xff}, mebibyte/4) }
	eth0, lo := sent("eth0"), sent("lo")
	if err := world.Barrier(); err != nil {
		return err
	}
	got := make([]byte, mebibyte)
	for step := 1; step < size; step++ {
		from, to := (me+size-step)%size, (me+step)%size
		if _, err := world.Sendrecv(mpi.Slice(got), from, 0, mpi.Slice(message(me, to)), to, 0); err != nil {
			return err
		}
		if !bytes.Equal(got, message(from, me)) {
			return fmt.Errorf("the message from rank %d is damaged", from)
		}
	}
	sum, err := mpi.AllreduceValue(world, me+1, mpi.Sum)
	fmt.Printf("rank %d on %s: sum %d, eth0 %d MiB, lo %d MiB, %q\n", me, must(os.Hostname()), sum,
		(sent("eth0")-eth0)/mebibyte, (sent("lo")-lo)/mebibyte, os.Args[1:])
	return err
}

func sent(device string) int {
	_, counters, _ := strings.Cut(string(must(os.ReadFile("/proc/self/net/dev"))), " "+device+":")
	const sentBytes = 8
	return must(strconv.Atoi(strings.Fields(counters)[sentBytes]))
}

// failing has rank 2 fail as its argument says, while the others wait for a message that never
// comes. They have no connection to it, so only the launcher or the lifelines can save them.
func failing() {
	how, culprit := os.Args[1], os.Getenv("PMI_RANK") == "2"
	if how == "early" && culprit {
		return
	}
	if strings.HasPrefix(how, "deferred") && culprit {
		log.Fatal(failUnderDefer(how))
	}
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		switch fmt.Println("up"); {
		case how == "deferred error":
			return world.Barrier()
		case !culprit:
		case how == "exit":
			os.Exit(5)
		case how == "unfinalized":
			os.Exit(0)
		case how == "panic":
			panic("out of cheese")
		case how == "kill":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case how == "abort":
			world.Abort(7)
		}
		_, err := world.Recv(mpi.Buffer{}, mpi.AnySource, 0)
		return err
	})
}

func failUnderDefer(how string) error {
	defer must(mpi.Init()).Finalize() //nolint:errcheck // The plain defer is what is tested.
	if how == "deferred panic" {
		panic("out of cheese")
	}
	return errors.New("out of cheese")
}
