package pml_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/pml"
)

// A chatty layer wraps ob1, and shows the user's sends. A wrapper hides the optional interfaces of
// what it wraps, so every send passes through it.
type (
	chattyModule  struct{ pml.Module }
	chattyContext struct{ pml.Context }
)

func openChatty(env job.Env, params *mca.Params) (pml.Module, error) {
	ob1, ok := pml.Framework.Lookup("ob1")
	if !ok {
		return nil, fmt.Errorf("%w: it needs ob1", mca.ErrUnavailable)
	}
	inner, err := ob1.Open(env, params)
	if err != nil {
		return nil, err
	}
	return chattyModule{inner}, nil
}

func (m chattyModule) NewContext() (pml.Context, error) {
	inner, err := m.Module.NewContext()
	return chattyContext{inner}, err
}

func (c chattyContext) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	if tag >= 0 { // The library's own tags are negative.
		fmt.Println(src.Size(), "bytes to", to, "with tag", tag)
	}
	c.Context.Send(r, src, to, tag, mode)
}

func init() {
	pml.Register(pml.Component{Name: "chatty", OnlyByName: true, Help: "ob1, showing each send", Open: openChatty})
}

func Example() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		values := []float64{1, 2, 3}
		_, err := world.Sendrecv(mpi.Slice(values), 0, 7, mpi.Slice(values), 0, 7)
		return err
	}, mpi.WithParam("pml", "chatty"))
	// Output: 24 bytes to 0 with tag 7
}
