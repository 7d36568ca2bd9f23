// Package tcp is the transport between nodes, over TCP.
//
// A rank listens only if its job needs TCP, and connects to a peer when it first sends there. Both
// ends prove who they are, and between hosts what follows is encrypted. Small frames share a system
// call, and in clear long messages go straight from and to the program's memory.
package tcp

import (
	"fmt"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/tcp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

func init() {
	btl.Register(btl.Component{Name: "tcp", Priority: 10, Help: "TCP, between nodes", Open: open})
}

type module struct {
	rank   int
	mesh   *tcp.Mesh
	limits btl.Limits
}

func open(env job.Env, params *mca.Params) (btl.Module, error) {
	config, err := configure(params)
	if err != nil {
		return nil, err
	}
	if !needed(env) {
		return nil, fmt.Errorf("%w: no rank needs it, so no port is opened", mca.ErrUnavailable)
	}
	mesh, err := tcp.Open(env, config)
	if err != nil {
		return nil, err
	}
	return &module{env.Rank(), mesh, btl.Limits{MaxFrame: config.MaxFrame, Eager: eagerLimit.In(params)}}, nil
}

// needed is false only when it is certain that better transports reach every rank.
func needed(env job.Env) bool {
	for rank := range env.Size() {
		if env.Node(rank) != env.Node(env.Rank()) {
			return true
		}
	}
	return env.Size() > 1 && !btl.NodeIsServed(env)
}

func (m *module) Start(sink btl.Sink) error {
	streamSink, ok := sink.(btl.StreamSink)
	if !ok {
		return fmt.Errorf("%T is not a btl.StreamSink", sink)
	}
	m.mesh.Start(streamSink)
	return nil
}

func (m *module) Connect(peer int) (btl.Endpoint, btl.Limits, bool) {
	if peer == m.rank {
		return nil, btl.Limits{}, false
	}
	return btl.Streamer(m.mesh.Connect(peer)), m.limits, true
}

// Disconnect makes the module a btl.Survivor.
func (m *module) Disconnect(peer int) { m.mesh.Disconnect(peer) }

func (m *module) Close() error {
	m.mesh.Close()
	return nil
}
