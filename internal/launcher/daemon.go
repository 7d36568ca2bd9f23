package launcher

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// DaemonFlag is the first argument that makes mpirun call Daemon.
const DaemonFlag = "--daemon"

// Daemon runs one host's ranks for a launcher at the other end of stdin and stdout, and returns
// its exit status. args follow DaemonFlag. describeHost describes this host to Job.Place.
func Daemon(args []string, describeHost func() []byte) int {
	var limit time.Duration
	if len(args) == 2 { // The host's name is there for ps.
		limit, _ = time.ParseDuration(args[1])
	}
	if limit < time.Millisecond {
		fmt.Fprintf(os.Stderr, "mpirun: %s is for mpirun's own use on other hosts\n", DaemonFlag)
		return StatusFailed
	}
	// A batch system sends its warnings to ranks and daemons alike. Ignoring them would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM)
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	if protocol.Greet(os.Stdout) != nil {
		return StatusFailed
	}

	orders, reports := protocol.NewQueue[frame.Frame](), protocol.NewQueue[frame.Frame]()
	ended := make(chan error, 2)
	go func() { ended <- protocol.Receive(bufio.NewReader(os.Stdin), orders.Put, limit) }()
	go func() { ended <- protocol.Send(os.Stdout, reports, limit) }()
	go func() {
		for {
			select {
			case <-ended:
				orders.Close()
				return
			case sig := <-stops:
				reports.Put(frame.Text(protocol.Signalled, 0, 0, unix.SignalName(sig.(syscall.Signal))))
			}
		}
	}()
	daemon.Serve(daemon.Config{Environ: os.Environ(), Dedicated: true, DescribeHost: describeHost, Orders: orders, Report: reports.Put})
	return 0
}
