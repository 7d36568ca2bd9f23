// Package pmi joins a job through PMI-1, as srun --mpi=pmi2, Hydra and Flux serve it.
package pmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/lifeline"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/mca"
)

func init() {
	bootstrap.Framework.Register(mca.Component[bootstrap.Launcher]{
		Name: "pmi", Priority: 50, Help: "PMI-1, under srun --mpi=pmi2 or MPICH's mpiexec",
		Open: bootstrap.Launcher{Applies: pmi1.Offered, Connect: connect},
	})
}

type conn struct {
	*pmi1.Store
	bootstrap.Locality
	bootstrap.Supervisor
	mapping pmi1.Mapping
}

func connect(environ proc.Environ, params *mca.Params) (bootstrap.Conn, error) {
	bootstrap.BecomeRank(environ, pmi1.Variables...)
	client, place, err := dial(environ, lifeline.StartLimit.In(params))
	if err != nil {
		return nil, err
	}
	if err = pmi1.CheckRank(place); err == nil {
		err = client.Init(context.Background())
	}
	if errors.Is(err, pmi1.ErrHungUp) {
		err = fmt.Errorf("%w: %s", err, pmi1.OneProgram)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	mapping, _ := client.Get(pmi1.MappingKey) // The mapping is only a hint, so it may be missing.
	hooks := bootstrap.NewHooks()
	c := &conn{Store: pmi1.NewStore(client, place.Rank, hooks), mapping: pmi1.ParseMapping(mapping)}
	place.Node, place.Host, place.Program = c.mapping.Node(place.Rank), environ.Get("SLURMD_NODENAME"), client.Program()
	c.Locality = bootstrap.Locate(place)
	c.Supervisor = lifeline.Form(c, client, hooks, params)
	return c, nil
}

// dial opens the connection to the launcher, and learns the rank and the size.
func dial(environ proc.Environ, limit time.Duration) (client *pmi1.Client, place bootstrap.Placement, err error) {
	// mpirun offers no port. Where there is one too, a rank of mpirun has started the launcher that offers it.
	nested := environ.Get(frame.ControlVar) != "" && environ.Get("PMI_PORT") != ""
	if environ.Get("PMI_FD") != "" && !nested {
		sockets, place, err := pmi1.TakeSockets(environ, copyFromWrapper)
		if err != nil {
			return nil, place, err
		}
		return pmi1.NewClient(sockets[0]), place, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", environ.Get("PMI_PORT"))
	if err != nil {
		return nil, place, fmt.Errorf("cannot reach the launcher at PMI_PORT: %w", err)
	}
	client, place.LauncherPID = pmi1.NewClient(socket), os.Getppid()
	if place.Rank, place.Size, err = client.Introduce(ctx, environ.Number("PMI_ID")); err != nil {
		socket.Close()
		return nil, place, fmt.Errorf("cannot join the job at PMI_PORT=%s: %w", environ.Get("PMI_PORT"), err)
	}
	return client, place, nil
}

func (c *conn) Modex(ctx context.Context, topic string, mine []byte, combine func([][]byte) []byte) ([]byte, error) {
	return bootstrap.ModexByKeys(ctx, c, c.mapping.Node, topic, mine, combine)
}
