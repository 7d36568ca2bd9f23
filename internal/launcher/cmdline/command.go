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

	Params []mcatext.Setting // They are in the order given.
	Tune   []string          // The strongest file comes last.

	ForwardEnv    bool     // Remote ranks get the launcher's whole environment.
	GlobalExports []string // They apply to all programs.
	ExecAgent     []string // These words go before each program.

	StdinTo     []int // It is as in launcher.Job.
	Output      launcher.Output
	Timeout     *time.Duration // It is nil if not given.
	ReportState bool
	StackTraces bool

	Prefix        string
	PreloadBinary bool

	DisplayMap, DisplayAllocation, DisplayCPUs bool
	DisplayHosts                               []string // DisplayCPUs shows these hosts, or all if it is empty.

	Quiet     bool
	ReportPID string // It is a file, - for stdout or + for stderr.
}

// A Segment is one program and the options before it.
type Segment struct {
	Argv     []string
	Count    int // 0 means one rank for each slot.
	Hosts    hosts.List
	Hostfile string
	Dir      string
	Path     []string
	Exports  []string // Each is NAME, NAME=value or PREFIX*.
	Edits    []protocol.EnvEdit
	Policy   placement.Policy
}
