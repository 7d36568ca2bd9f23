package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/boot/frame"
	"github.com/starling-mpi/starling/internal/pmi"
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
	case joined == "" && !runAlone.In(params): // a rank's child is a program on its own
		if err := refuseUnspoken(env); err != nil {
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

// refuseUnspoken keeps N processes that were meant as one job from running as N jobs.
// SLURM_NTASKS says nothing here: a batch script has it too.
func refuseUnspoken(env environment) error {
	ompi, slurm := env.number("OMPI_COMM_WORLD_SIZE"), env.number("SLURM_STEP_NUM_TASKS")
	var problem string
	switch {
	case ompi > 1 && env.get(frame.HostVar) != "":
		problem = "PMI_FD is missing from the environment that mpirun set: let the wrapper pass it on"
	case ompi > 1:
		problem = fmt.Sprintf("started as one of %d ranks by Open MPI's mpirun: use Starling's mpirun", ompi)
	case slurm > 1:
		problem = fmt.Sprintf("started as one of %d tasks by srun without PMI: use srun --mpi=pmi2, or mpirun", slurm)
	case env.get("PMIX_RANK") != "" && ompi < 0 && slurm < 0:
		problem = "started by a PMIx launcher: use Starling's mpirun, srun --mpi=pmi2 or MPICH's mpiexec"
	default:
		return nil
	}
	return fmt.Errorf("%s (to run each process as a job of its own, set OMPI_MCA_%s=1)", problem, runAlone.Name())
}

func join(env environment, params *mca.Params) (Conn, error) {
	for _, name := range []string{"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE", frame.ControlVar} {
		_ = os.Unsetenv(name) // fails only for a malformed name
	}
	_ = os.Setenv(frame.JoinedVar, strconv.Itoa(os.Getpid()))

	p := &process{hooks: newHooks(), place: locate(env)}
	if err := p.reach(env, startLimit.In(params)); err != nil {
		return nil, err
	}
	conn, err := p.start(env, params)
	if err != nil {
		p.client.Close()
		return nil, err
	}
	return conn, nil
}

// reach opens the connection to the launcher and learns the rank and size.
func (p *process) reach(env environment, limit time.Duration) error {
	if env.get("PMI_FD") != "" {
		socket, err := inherit(env, "PMI_FD")
		if err != nil {
			return err
		}
		p.client, p.ancestor = pmi.NewClient(socket), creator(env.number("PMI_FD"))
		p.rank, p.size = env.number("PMI_RANK"), env.number("PMI_SIZE")
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", env.get("PMI_PORT"))
	if err != nil {
		return fmt.Errorf("cannot reach the launcher at PMI_PORT: %w", err)
	}
	p.client, p.ancestor = pmi.NewClient(socket), os.Getppid()
	if p.rank, p.size, err = p.client.Introduce(ctx, env.number("PMI_ID")); err != nil {
		socket.Close()
		return fmt.Errorf("cannot join the job at PMI_PORT=%s: %w", env.get("PMI_PORT"), err)
	}
	return nil
}

const oneProgram = "it serves one MPI program a rank, so start each program with a command of its own"

func (p *process) start(env environment, params *mca.Params) (Conn, error) {
	if p.rank < 0 || p.rank >= p.size {
		return nil, fmt.Errorf("the launcher calls this process rank %d of %d: check PMI_RANK and PMI_SIZE", p.rank, p.size)
	}
	if env.get(frame.ControlVar) != "" {
		return supervise(p, env)
	}
	if err := p.client.Init(context.Background()); errors.Is(err, pmi.ErrHungUp) {
		return nil, fmt.Errorf("%w: %s", err, oneProgram)
	} else if err != nil {
		return nil, err
	}
	mapping, _ := p.client.Get(pmi.MappingKey) // only a hint
	node, _ := pmi.NodeOf(mapping, p.rank)
	p.node = p.network + "/" + strconv.Itoa(node)
	return guard(p, params), nil
}

// inherit takes over the socket whose descriptor a variable names.
func inherit(env environment, name string) (*os.File, error) {
	fd := env.number(name)
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
		return nil, fmt.Errorf("%s=%s is not the launcher's socket (%w): a wrapper must leave inherited descriptors open",
			name, env.get(name), err)
	}
	syscall.CloseOnExec(fd)
	if err := syscall.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
