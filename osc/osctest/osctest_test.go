package osctest

import (
	"sync"
	"testing"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
)

func TestPt2pt(t *testing.T) { Run(t, "pt2pt") }

var flawParam = mca.String("osc_flawed_flaw", "", "how to break the contract")

func init() {
	osc.Register(osc.Component{Name: "flawed", OnlyByName: true, Open: func(env job.Env, params *mca.Params, layer string) (osc.Module, error) {
		sound, _ := osc.Framework.Lookup("pt2pt")
		module, err := sound.Open(env, params, layer)
		return flawedModule{module, flawParam.In(params)}, err
	}})
}

// A flawedModule is a sound one with one flaw.
type flawedModule struct {
	osc.Module
	flaw string
}

func (m flawedModule) NewWindow(g osc.Group, spec osc.Spec) (osc.Window, error) {
	w, err := m.Module.NewWindow(g, spec)
	return &flawedWindow{Window: w, flaw: m.flaw}, err
}

type flawedWindow struct {
	osc.Window
	flaw string
	held sync.Map // It maps a Place to the Buffer that has yet to be put there.
}

func (w *flawedWindow) Put(src datatype.Buffer, to osc.Place) error {
	switch {
	case w.flaw == "cuts long puts" && src.Size() > 1<<16:
		src = src.Sub(0, src.Count()-1)
	case w.flaw == "completes puts only in FlushAll":
		w.held.Store(to, src)
		return nil
	}
	return w.Window.Put(src, to)
}

func (w *flawedWindow) FlushAll() error {
	for to, src := range w.held.Range {
		w.held.Delete(to)
		_ = w.Window.Put(src.(datatype.Buffer), to.(osc.Place))
	}
	return w.Window.FlushAll()
}

func (w *flawedWindow) Get(dst datatype.Buffer, from osc.Place) error {
	if w.flaw == "ignores the type of a get" && from.Type != nil {
		from = osc.Place{Rank: from.Rank}
	}
	return w.Window.Get(dst, from)
}

func (w *flawedWindow) Accumulate(src datatype.Buffer, rank, offset int, o op.Op) error {
	if w.flaw == "accumulates by replacing" {
		o = op.Replace
	}
	return w.Window.Accumulate(src, rank, offset, o)
}

func (w *flawedWindow) Atomic(a osc.Atomic, rank, offset int, when osc.Completion) (uint64, error) {
	previous, err := w.Window.Atomic(a, rank, offset, when)
	if w.flaw == "fetches nothing" {
		previous = 0
	}
	return previous, err
}

func (w *flawedWindow) Lock(rank int, exclusive bool) error {
	return w.Window.Lock(rank, exclusive && w.flaw != "shares every lock")
}

func (w *flawedWindow) Unlock(rank int, exclusive bool) error {
	return w.Window.Unlock(rank, exclusive && w.flaw != "shares every lock")
}

func TestFlawsAreFound(t *testing.T) {
	newKit().Finds(t, "flawed", flawParam, []harness.Flaw{
		{Name: "cuts long puts", Check: "LongTransfers/created", Says: "Put"},
		{Name: "completes puts only in FlushAll", Check: "Flush/created", Says: "after Flush"},
		{Name: "ignores the type of a get", Check: "RandomOperations/allocated", Says: "GetView"},
		{Name: "accumulates by replacing", Check: "ContendedElements/allocated", Says: "Sum"},
		{Name: "fetches nothing", Check: "RandomOperations/created", Says: "the previous value"},
		{Name: "fetches nothing", Check: "TargetThatComputes/created", Says: "Not equal"},
		{Name: "shares every lock", Check: "Exclusion/created", Says: "Not equal"},
	}, mca.Setting{Name: "mpi_pretend_nodes", Value: "a,b,c"}) // No rank can then address another's memory.
}
