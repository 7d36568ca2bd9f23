// Package mpirun joins a job of Starling's mpirun, which watches the job and speaks for its ranks.
package mpirun

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/mca"
)

func init() {
	bootstrap.Framework.Register(mca.Component[bootstrap.Launcher]{
		Name: "mpirun", Priority: 100, Help: "Starling's mpirun",
		Open: bootstrap.Launcher{Applies: applies, Connect: connect},
	})
}

// applies is false under a launcher that a rank has started. That passes mpirun's variables on, but offers PMI
// in its own way.
func applies(environ proc.Environ) bool {
	return environ.Get(frame.ControlVar) != "" && environ.Number("PMI_FD") == frame.PMIFD && environ.Get("PMI_PORT") == ""
}

func connect(environ proc.Environ, _ *mca.Params) (bootstrap.Conn, error) {
	bootstrap.BecomeRank(environ, slices.Concat(pmi1.Variables, []string{frame.ControlVar, frame.RejoinVar})...)
	sockets, place, err := pmi1.TakeSockets(environ, rejoin, frame.ControlVar)
	if err != nil {
		return nil, err
	}
	place.Node, place.Host, place.Program = environ.Number(frame.NodeVar), environ.Get(frame.HostVar), environ.Number("OMPI_APPNUM")
	c := &conn{Locality: bootstrap.Locate(place), Hooks: bootstrap.NewHooks(), client: pmi1.NewClient(sockets[0]), control: sockets[1],
		contributions: make(chan [][]byte, 1), fenceReplies: make(chan frame.Frame, 1), disconnected: make(chan struct{})}
	c.Store = pmi1.NewStore(c.client, place.Rank, c.Hooks)
	c.initPMI = sync.OnceValue(func() error { return c.client.Init(context.Background()) })
	if err = pmi1.CheckRank(place); err == nil && c.send(frame.Joined, os.Getpid(), "") != nil {
		err = fmt.Errorf("mpirun has closed its connection: %s", pmi1.OneProgram)
	}
	if err != nil {
		c.client.Close()
		c.control.Close()
		return nil, err
	}
	c.tasks.Go(c.listen)
	return c, nil
}

// rejoin asks mpirun for new sockets.
func rejoin(environ proc.Environ) ([]int, error) {
	address := environ.Get(frame.RejoinVar)
	if address == "" {
		return nil, errors.ErrUnsupported
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	const sockets = 2
	rights := make([]byte, unix.CmsgSpace(4*sockets))
	_, length, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), rights) // A refusal carries no descriptors.
	if messages, _ := unix.ParseSocketControlMessage(rights[:max(length, 0)]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == sockets {
			return fds, nil
		}
	}
	return nil, errors.New("mpirun gives new ones only to a process that a rank has started, and " + pmi1.OneProgram)
}
