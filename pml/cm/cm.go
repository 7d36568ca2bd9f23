// Package cm is the messaging layer for fabrics that match messages themselves (package mtl).
// Importing it registers the component; package mpi does. It runs only when the parameter pml names it.
//
// It numbers the contexts, packs what is not contiguous, and keeps the program
// within the fabric's limits and the limit on unexpected messages.
package cm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

const howToSelect = "for the simulated PSM2 fabric, use --mca pml cm --mca mtl psm2sim"

// The component is not OnlyByName, so that it gets to tell a user who has named only an MTL.
func init() {
	pml.Register(pml.Component{Name: "cm", Priority: 40, Help: "leaves matching to an mtl component; used only on request", Open: open})
}

type module struct {
	engine  *job.Engine
	mtl     mtl.Module
	mtlName string
	limits  mtl.Limits

	contexts map[uint32]*context
	nextID   uint32
	noticed  []uint32 // These contexts are freed or watched, and the MTL may hold messages for them.

	gate               *offload.Gate
	incoming, outgoing offload.Signal // They are fields so that packing them allocates nothing.
	listening          bool           // A receive for a signal is posted.

	operations container.Pool[operation] // A handle is an id here.
	staging    sync.Pool                 // It holds *[]byte.
	packing    []*operation              // The first of these sends is being packed, and the others keep their order.
	unpacking  []*operation
}

func open(env job.Env, params *mca.Params) (pml.Module, error) {
	if !slices.Contains(pml.Framework.Requested(params), "cm") {
		if wanted := mtl.Framework.Requested(params); len(wanted) > 0 {
			env.Notice(fmt.Sprintf("mtl = %s has no effect unless pml is cm; %s", strings.Join(wanted, ","), howToSelect))
		}
		return nil, fmt.Errorf("%w: used only on request (--mca pml cm)", mca.ErrUnavailable)
	}
	opened, err := mca.OpenBest(mtl.Framework, params, func(c mtl.Component) (mtl.Module, error) { return c.Open(env, params) })
	if errors.Is(err, mca.ErrUnavailable) {
		err = fmt.Errorf("%w; %s", err, howToSelect)
	}
	if err != nil {
		return nil, err
	}
	m := &module{
		engine:   env.Engine(),
		mtl:      opened.Module,
		mtlName:  opened.Name,
		limits:   opened.Module.Limits(),
		contexts: map[uint32]*context{},
		staging:  sync.Pool{New: func() any { return new([]byte) }},
	}
	m.gate = offload.NewGate(env, params, m)
	return m, nil
}

func (m *module) Start() error {
	if err := m.mtl.Start(m); err != nil {
		return fmt.Errorf("mtl/%s: %w", m.mtlName, err)
	}
	m.engine.Register(m)
	return nil
}

func (m *module) Limits() pml.Limits { return pml.Limits{MaxTag: min(m.limits.MaxTag, 1<<29-1)} }

func (m *module) Close() error { return m.mtl.Close() }
