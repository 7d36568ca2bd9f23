// Package ob1 is the messaging layer that matches messages itself and moves them over transports
// (package btl). Each peer is served by the best transport that reaches it.
//
// A small message is eager: it leaves at once, and the receiver keeps it until a receive matches.
// A large or synchronous one is a rendezvous: only an offer leaves, and the receiver, once it has
// matched that, says how the data is to move. wire.go lists the frames.
//
// An eager message takes credit (package credit). One that lacks it waits in its peer's backlog for the
// receiver's answer, and becomes a rendezvous if that is a refusal.
package ob1

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/hugepage"
	"github.com/starling-mpi/starling/internal/sys/sizeclass"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/credit"
)

func init() {
	pml.Register(pml.Component{Name: "ob1", Priority: 20, Help: "matches messages itself, over the btl transports", Open: open})
}

type module struct {
	env    job.Env
	engine *job.Engine
	params *mca.Params

	transports []*transport // best first
	peers      []*peer      // by world rank; nil until used

	contexts    map[uint32]*context
	lastContext *context // spares most messages the map
	nextID      uint32

	sends    pool[send]
	receives pool[receive]
	pieces   pool[piece]
	spare    sizeclass.Pool[*message]
	promoter hugepage.Promoter
	claimed  map[uint64]*message // by handle
	copies   queue[piece]        // to be read from or written to peers' memory
	polled   bool                // the module is a Source, as it need not be until there are copies
	claims   uint64              // the last handle

	ledger   *credit.Ledger
	buffered bool // the limit on unexpected messages is not 0
}

type transport struct {
	name    string
	module  btl.Module
	chooser protocolChooser
}

func open(env job.Env, params *mca.Params) (pml.Module, error) {
	m := newModule(env, params)
	if env.Engine().Oversubscription() != job.AmongGoroutines {
		m.promoter = hugepage.NewPromoter(params)
	}
	opened, err := mca.OpenAll(btl.Framework, params, func(c btl.Component) (btl.Module, error) { return c.Open(env, params) })
	for _, o := range opened {
		m.transports = append(m.transports, &transport{name: o.Name, module: o.Module})
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func newModule(env job.Env, params *mca.Params) *module {
	limit := credit.Limit.In(params)
	return &module{
		env:      env,
		engine:   env.Engine(),
		params:   params,
		peers:    make([]*peer, env.Size()),
		contexts: map[uint32]*context{},
		claimed:  map[uint64]*message{},
		ledger:   credit.NewLedger(limit, env.Size()),
		buffered: limit > 0,
	}
}

func (m *module) Start() error {
	for _, t := range m.transports {
		if err := t.module.Start(m); err != nil {
			return fmt.Errorf("btl %s: %w", t.name, err)
		}
	}
	return nil
}

func (*module) Limits() pml.Limits { return pml.Limits{MaxTag: 1<<29 - 1} }

func (m *module) Close() error {
	var errs []error
	for _, t := range m.transports {
		errs = append(errs, t.module.Close())
	}
	return errors.Join(errs...)
}
