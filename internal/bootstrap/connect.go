package bootstrap

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/mca"
)

// A Launcher is a component's factory.
type Launcher struct {
	// Applies reports whether this launcher has started the process. It changes nothing.
	Applies func(environ proc.Environ) bool
	// Connect joins the job. If it fails, no other component is tried.
	Connect func(environ proc.Environ, params *mca.Params) (Conn, error)
}

// Framework selects the launcher's protocol.
var Framework = mca.NewFramework[Launcher]("bootstrap", "how a rank talks to its launcher")

// Grace is how long a rank may take to save its work, under any launcher.
var Grace = mca.Duration("odls_base_sigkill_timeout", 30*time.Second,
	"how long ranks that catch the signal to end have before they are killed").Range(0, 24*time.Hour).Level(3)

var errOtherLauncher = fmt.Errorf("%w: it has not started this process", mca.ErrUnavailable)

// Connect joins the job that environ describes, or starts a job of one rank if it names no launcher.
// A launcher's job can be joined once.
func Connect(environ proc.Environ, params *mca.Params) (Conn, error) {
	if environ.Number(frame.JoinedVar) == os.Getpid() {
		return nil, errors.New("this process has joined its job before, and a launcher allows that once: keep the first session")
	}
	chosen, err := mca.OpenBest(Framework, params, func(c mca.Component[Launcher]) (Launcher, error) {
		if !c.Open.Applies(environ) {
			return Launcher{}, errOtherLauncher
		}
		return c.Open, nil
	})
	if err != nil {
		return nil, err
	}
	return chosen.Module.Connect(environ, params)
}

// BecomeRank marks this process as the one that has joined, and takes the launcher's variables out of its
// environment, so that no child mistakes them for its own.
func BecomeRank(environ proc.Environ, variables ...string) {
	for _, name := range variables {
		_ = os.Unsetenv(name) // It fails only for a malformed name.
	}
	_ = os.Setenv(frame.JoinedVar, strconv.Itoa(os.Getpid()))

	// A rank that is bound to one CPU needs a second P, or while it computes it answers its peers only
	// when the scheduler preempts it.
	if environ.Get("GOMAXPROCS") == "" && runtime.NumCPU() == 1 && runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
}
