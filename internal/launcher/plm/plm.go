// Package plm holds the ways in which mpirun starts its daemon on a host.
package plm

import (
	"os/exec"

	"github.com/starling-mpi/starling/mca"
)

// A Host is a machine to log in to.
type Host struct {
	Name string
	User string // It may be empty.
	Port int    // It may be 0.
}

// A Method starts commands on hosts.
type Method interface {
	// Command returns what to run here so that argv runs on host, with the same stdin and stdout.
	Command(host Host, argv []string) (*exec.Cmd, error)
}

// A Factory opens a method for a launcher with the given environment.
type Factory func(params *mca.Params, environ []string) (Method, error)

// Framework selects the method.
var Framework = mca.NewFramework[Factory]("plm", "how mpirun starts processes on other hosts")

// Open returns the best method that the parameters allow.
func Open(params *mca.Params, environ []string) (mca.Opened[Method], error) {
	return mca.OpenBest(Framework, params, func(c mca.Component[Factory]) (Method, error) { return c.Open(params, environ) })
}

func command(argv, environ []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = environ
	return cmd
}
