package launcher_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	_ "github.com/starling-mpi/starling/internal/bootstrap/mpirun"
	_ "github.com/starling-mpi/starling/internal/bootstrap/pmi"
	"github.com/starling-mpi/starling/internal/launcher"
)

// The test binary is also the daemon and the ranks' program.
func TestMain(m *testing.M) {
	switch args := slices.Concat(os.Args[1:], []string{""}); args[0] {
	case launcher.DaemonFlag:
		os.Exit(launcher.Daemon(os.Args[2:], func() []byte { return []byte("daemon") }))
	case "rank":
		rankMain(args[1], os.Args[3:])
		return
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func rankMain(program string, args []string) {
	ctx := context.Background()
	culprit := os.Getenv("PMI_RANK") == "2"
	switch {
	case program == "digest":
		sum := sha256.New()
		fmt.Printf("%d %x\n", must(io.Copy(sum, os.Stdin)), sum.Sum(nil))
		return
	case program == "early" && culprit:
		os.Exit(must(strconv.Atoi(args[0])))
	}
	conn := must(bootstrap.Connect(os.Environ(), nil))
	told := make(chan error, 1)
	conn.Watch(func(_ int, cause error) { told <- cause })
	conn.Describe(func() string { return fmt.Sprintf("waits for rank %d", (conn.Rank()+1)%conn.Size()) })
	if err := conn.Fence(ctx); err != nil {
		conn.Abort(9, "secondary: "+err.Error())
	}
	switch program {
	case "exchange":
		exchange(conn)
	case "modex":
		modex(conn)
	case "hangup": // A peer that has passed the last fence closes its transports.
		check(conn.Leave(ctx))
		conn.Lost(2, errors.New("connection reset"))
		check(conn.Close(true))
		return
	case "stranded": // Rank 2 waits for a message that rank 0, in Finalize, cannot deliver.
		if conn.Rank() == 0 {
			time.AfterFunc(50*time.Millisecond, func() { conn.Lost(2, errors.New("no route")) })
			fmt.Println(conn.Leave(ctx) != nil)
		}
		<-told
		conn.Abort(8, "secondary")
	case "notice":
		conn.Notice("mind the gap")
	case "abort":
		conn.Abort(must(strconv.Atoi(args[0])), fmt.Sprintf("rank %d is out of paper", conn.Rank()))
	case "race": // The peers' reports reach the launcher before the culprit's end.
		if !culprit {
			conn.Lost(2, errors.New("connection reset"))
			conn.Abort(9, "secondary")
		}
		time.Sleep(100 * time.Millisecond)
		os.Exit(5)
	case "fail":
		if culprit {
			fail(conn, args[0])
		}
		fmt.Println("told:", <-told)
		conn.Abort(9, "secondary")
	case "partition":
		if conn.Rank() == 0 {
			conn.Lost(2, errors.New("no route"))
			conn.Abort(9, "cannot reach rank 2")
		}
		<-told
		conn.Abort(8, "secondary")
	case "hang":
		fmt.Println(os.Getpid(), conn.LauncherPID())
		time.Sleep(time.Hour)
	case "unfinalized":
		if culprit {
			return
		}
	}
	check(conn.Fence(ctx))
	check(conn.Close(true))
	if program == "late" {
		if culprit {
			os.Exit(5)
		}
		time.Sleep(700 * time.Millisecond)
		fmt.Println("results")
	}
}

func fail(conn bootstrap.Conn, how string) {
	switch how {
	case "exit":
		os.Exit(5)
	case "return":
		os.Exit(0)
	case "panic":
		panic("out of cheese")
	case "kill":
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case "abort":
		conn.Abort(7, "out of paper")
	case "leave":
		check(conn.Close(false))
		os.Exit(6)
	}
	time.Sleep(time.Hour)
}

// exchange checks values of several lengths from every rank, and prints where this rank runs.
func exchange(conn bootstrap.Conn) {
	lengths := []int{0, 1, 480, 481, 5000}
	value := func(rank, length int) []byte { return bytes.Repeat([]byte{byte(rank), 0, '\n', ' '}, length)[:length] }
	for _, length := range lengths {
		check(conn.Put("v."+strconv.Itoa(length), value(conn.Rank(), length)))
	}
	check(conn.Fence(context.Background()))
	for rank := range conn.Size() {
		for _, length := range lengths {
			if got := must(conn.Get(rank, "v."+strconv.Itoa(length))); !bytes.Equal(got, value(rank, length)) {
				panic(fmt.Sprintf("rank %d, length %d: got %q", rank, length, got))
			}
		}
		if _, err := conn.Get(rank, "absent"); !errors.Is(err, bootstrap.ErrNoKey) {
			panic(err)
		}
	}
	fmt.Printf("%d/%d %s node%s\n", conn.Rank(), conn.Size(), conn.Host(), strings.TrimPrefix(conn.Node(), conn.Network()))
}

// modex contributes more than a socket holds, and prints the first byte and length of each contribution.
func modex(conn bootstrap.Conn) {
	mine := bytes.Repeat([]byte{byte(conn.Rank())}, 300_000+conn.Rank())
	combined := must(conn.Modex(context.Background(), "test", mine, func(all [][]byte) (summary []byte) {
		for _, value := range all {
			summary = fmt.Appendf(summary, "%d:%d ", value[0], bytes.Count(value, value[:1]))
		}
		return append(summary, make([]byte, 1<<20)...)
	}))
	fmt.Printf("%s%d\n", bytes.TrimRight(combined, "\x00"), bytes.Count(combined, []byte{0}))
}
