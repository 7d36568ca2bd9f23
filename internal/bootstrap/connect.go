package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi"
	"github.com/starling-mpi/starling/mca"
)

var (
	runAlone = mca.Bool("pmi_singleton", false,
		"run as a job of one rank under a launcher that Starling cannot talk to, such as plain srun")
	startLimit = mca.Duration("pmi_start_timeout", time.Minute,
		"under srun or mpiexec, how long Init waits for the other ranks before it aborts the job").
		Range(time.Millisecond, 24*time.Hour)
)

// Connect joins the job that environ describes, or starts a job of one rank if it names no
// launcher. A launcher's job can be joined once, and Connect takes its variables out of the
// process's environment, so that no child mistakes them for its own.
func Connect(environ []string, params *mca.Params) (Conn, error) {
	env := environment(environ)
	joined := env.get(frame.JoinedVar)
	switch {
	case joined == strconv.Itoa(os.Getpid()):
		return nil, errors.New("this process has joined its job before, and a launcher allows that once: keep the first session")
	case env.get("PMI_FD") != "" || env.get("PMI_PORT") != "":
		return join(env, params)
	case joined == "" && !runAlone.In(params): // A rank's child is a program on its own.
		if err := refuseUnsupported(env); err != nil {
			return nil, err
		}
	}
	return singleton{InProcess(1)[0]}, nil
}

type environment []string

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// number returns a variable's value, or -1 if it has no numeric one.
func (e environment) number(name string) int {
	n, err := strconv.Atoi(e.get(name))
	if err != nil {
		return -1
	}
	return n
}

func join(env environment, params *mca.Params) (Conn, error) {
	for _, name := range []string{"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", frame.ControlVar, frame.RejoinVar} {
		_ = os.Unsetenv(name) // It fails only for a malformed name.
	}
	_ = os.Setenv(frame.JoinedVar, strconv.Itoa(os.Getpid()))

	ensureTwoPs(env)

	p := &process{hooks: newHooks(), locality: locate(env)}
	control, err := p.dialLauncher(env, startLimit.In(params))
	if err != nil {
		return nil, err
	}
	conn, err := p.start(control, env, params)
	if err != nil {
		p.client.Close()
		return nil, err
	}
	return conn, nil
}

// ensureTwoPs gives a second P to a rank that its launcher has bound to one CPU. With one, a rank that
// computes answers its peers only when the scheduler preempts it.
func ensureTwoPs(env environment) {
	if env.get("GOMAXPROCS") == "" && runtime.NumCPU() == 1 && runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
}

// dialLauncher opens the connection to the launcher and learns the rank and size. Under mpirun it also
// returns the socket for frames.
func (p *process) dialLauncher(env environment, limit time.Duration) (control *os.File, err error) {
	if env.get("PMI_FD") != "" {
		sockets, err := launcherSockets(env)
		if err != nil {
			return nil, err
		}
		p.launcherPID, p.client = creator(sockets[0]), pmi.NewClient(os.NewFile(uintptr(sockets[0]), "PMI"))
		p.rank, p.size = env.number("PMI_RANK"), env.number("PMI_SIZE")
		if len(sockets) > 1 {
			control = os.NewFile(uintptr(sockets[1]), "mpirun")
		}
		return control, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", env.get("PMI_PORT"))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the launcher at PMI_PORT: %w", err)
	}
	p.client, p.launcherPID = pmi.NewClient(socket), os.Getppid()
	if p.rank, p.size, err = p.client.Introduce(ctx, env.number("PMI_ID")); err != nil {
		socket.Close()
		return nil, fmt.Errorf("cannot join the job at PMI_PORT=%s: %w", env.get("PMI_PORT"), err)
	}
	return nil, nil
}

const oneProgram = "it serves one MPI program a rank, so start each program with a command of its own"

func (p *process) start(control *os.File, env environment, params *mca.Params) (Conn, error) {
	if p.rank < 0 || p.rank >= p.size {
		return nil, fmt.Errorf("the launcher calls this process rank %d of %d: check PMI_RANK and PMI_SIZE", p.rank, p.size)
	}
	if control != nil {
		return supervise(p, control, env)
	}
	if err := p.client.Init(context.Background()); errors.Is(err, pmi.ErrHungUp) {
		return nil, fmt.Errorf("%w: %s", err, oneProgram)
	} else if err != nil {
		return nil, err
	}
	mapping, _ := p.client.Get(pmi.MappingKey) // The mapping is only a hint, so it may be missing.
	node, _ := pmi.NodeOf(mapping, p.rank)
	p.node = p.network + "/" + strconv.Itoa(node)
	return newPMIConn(p, params), nil
}
