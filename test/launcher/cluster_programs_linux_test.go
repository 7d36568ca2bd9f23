package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/mpi"
)

func init() {
	maps.Copy(programs, map[string]func(){"checked": inMain(checked), "failing": failing, "saving": inMain(saving)})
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
	fmt.Printf("rank %d on %s: sum %d, eth0 %d MiB, lo %d MiB, %q\n", me, value(os.Hostname()), sum,
		(sent("eth0")-eth0)/mebibyte, (sent("lo")-lo)/mebibyte, os.Args[1:])
	return err
}

func sent(device string) int {
	_, counters, _ := strings.Cut(string(value(os.ReadFile("/proc/self/net/dev"))), " "+device+":")
	const sentBytes = 8
	return value(strconv.Atoi(strings.Fields(counters)[sentBytes]))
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
		fmt.Println("up")
		if culprit {
			failBy(world, how)
		} else if how == "deferred error" {
			return world.Barrier()
		}
		return errOf(world.Recv(mpi.Buffer{}, mpi.AnySource, 0))
	})
}

func failUnderDefer(how string) error {
	defer value(mpi.Init()).Finalize() //nolint:errcheck // The plain defer is what is tested.
	if how == "deferred panic" {
		panic("out of cheese")
	}
	return errors.New("out of cheese")
}
