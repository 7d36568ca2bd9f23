package ob1

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/container"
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

	transports []*transport          // The best comes first.
	peers      job.PerProcess[*peer] // A peer is nil until used.
	anyLost    bool                  // Some peer has died, so a receive must check that its source lives.

	contexts    map[uint32]*context
	lastContext *context // It spares most messages the map.
	nextID      uint32

	sends    container.Pool[send]
	receives container.Pool[receive]
	pieces   container.Pool[piece]
	spare    sizeclass.Pool[*message]
	promoter hugepage.Promoter
	claimed  map[uint64]*message    // The key is a request's Handle.
	copies   container.Queue[piece] // These wait to be read from or written to peers' memory.
	polled   bool                   // The module has registered as a Source, which it does at its first copy.
	claims   uint64                 // It is the last key of claimed.
	arriving int                    // It is the size of all the receives that await data.

	ledger   *credit.Ledger
	buffered bool // The limit on unexpected messages is not 0.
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
