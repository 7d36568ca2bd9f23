package launcher

import (
	"io"
	"os"
	"time"

	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/mca"
)

// A Job says what to start, where, and what to do with its input and output.
type Job struct {
	Name string // starts the launcher's messages; empty means mpirun

	Hosts []Host
	Apps  []App
	Ranks []Rank // by rank number

	// Place, if set, supplies Ranks once each host has described itself. It gets what DescribeHost
	// returns on each of Hosts. Hosts that are left without a rank are let go.
	Place        func(hostInfos [][]byte) ([]Rank, error)
	DescribeHost func() []byte // for hosts that need no daemon; a daemon has its own

	Universe int // total slots; 0 means the number of ranks. Place may set it

	Params *mca.Params // the launcher's own; nil gives the defaults

	// Environ is the launcher's environment; nil means os.Environ(). Ranks on this machine inherit
	// all of it, and the others its OMPI_* variables.
	Environ []string

	Prefix        string // Starling's folder on remote hosts, with mpirun in its bin
	PreloadBinary bool   // copy mpirun and the programs to remote hosts

	// Dedicated means that this process starts nothing but this job.
	Dedicated bool

	Stdin   io.Reader // nil is empty
	StdinTo []int     // ranks, or one of StdinNone and StdinAll; empty is rank 0
	Stdout  io.Writer // nil discards
	Stderr  io.Writer // nil discards; also takes the launcher's own messages
	Output  Output

	Timeout     time.Duration // 0 is none
	HangTimeout time.Duration // how long the ranks may hang before the job ends with a report; 0 is for ever
	ReportState bool          // on timeout, list the state of each rank even if none has called Init
	StackTraces bool          // on timeout, show each rank's goroutines

	// Signals is the channel from CatchSignals. It may be nil.
	Signals <-chan os.Signal
}

// Values of Job.StdinTo that name no single rank.
const (
	StdinNone = -1
	StdinAll  = -2
)

// A Host is one node of the job.
type Host = plm.Host

// An App is one program of the job. Its index is its ranks' application number.
type App struct {
	Argv []string // Argv[0] is looked up on the rank's host: in Path, PATH, then Dir
	Dir  string   // must exist; if empty, the launcher's directory where the host has it
	Path []string
	Env  []string // NAME=value, given to the ranks on every host; the last of a name wins
	Ship bool     // Argv[0] exists only here, as when mpirun built it: copy it to remote hosts

	Edits []protocol.EnvEdit // made after Env
	Agent []string           // a command to run in its place, which is given the program's file and arguments
}

// A Rank is one process of the job.
type Rank struct {
	Host int   // index in Job.Hosts
	App  int   // index in Job.Apps
	CPUs []int // the operating system's numbers of the CPUs to bind to; empty leaves it unbound
}

// Output says how the ranks' output is shown.
type Output = output.Format

// Exit statuses of the launcher's own making.
const (
	StatusFailed        = 1
	StatusTimeout       = 110
	StatusNotExecutable = 126
	StatusNotFound      = 127
)
