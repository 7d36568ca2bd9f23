// Package cmdline reads mpirun's command line, and the app and tune files that extend it. One table
// of options drives the parser, --help and the hints for mistyped options.
package cmdline

import (
	"time"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/params/mcatext"
)

// A Command is what a command line says. Nothing in it depends on the environment.
type Command struct {
	// Help and Version end the parsing: if either is set, the rest means nothing.
	Help, Version bool

	Segments []Segment
	Rules    placement.Rules
	Rankfile string

	Params []mcatext.Setting // in the order given
	Tune   []string          // files, the strongest last

	ForwardEnv    bool     // give remote ranks the launcher's whole environment
	GlobalExports []string // for all programs
	ExecAgent     []string // words to put before each program

	StdinTo     []int // as in launcher.Job
	Output      launcher.Output
	Timeout     *time.Duration // nil if not given
	ReportState bool
	StackTraces bool

	Prefix        string
	PreloadBinary bool

	DisplayMap, DisplayAllocation, DisplayCPUs bool
	DisplayHosts                               []string // whose CPUs to show; empty is all

	Quiet     bool
	ReportPID string // a file, - for stdout or + for stderr
}

// A Segment is one program and the options before it.
type Segment struct {
	Argv     []string
	Count    int // 0 is one for each slot
	Hosts    hosts.List
	Hostfile string
	Dir      string
	Path     []string
	Exports  []string // NAME, NAME=value or PREFIX*
	Edits    []protocol.EnvEdit
	Policy   placement.Policy
}
