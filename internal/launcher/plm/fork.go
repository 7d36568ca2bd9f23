package plm

import (
	"os/exec"

	"github.com/starling-mpi/starling/mca"
)

func init() {
	Framework.Register(mca.Component[Factory]{
		Name: "fork", OnlyByName: true, Help: "pretends: each host is a node of its own on this machine",
		Open: func(_ *mca.Params, environ []string) (Method, error) { return fork{environ}, nil },
	})
}

type fork struct{ environ []string }

func (f fork) Command(_ Host, argv []string) (*exec.Cmd, error) { return command(argv, f.environ), nil }
