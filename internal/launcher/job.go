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
	Name string // It starts the launcher's messages. Empty means mpirun.

	Hosts []Host
	Apps  []App
	Ranks []Rank // The index is the rank's number.

	// Place, if set, supplies Ranks once each host has described itself. It gets what DescribeHost
	// returns on each of Hosts. Hosts that are left without a rank are let go.
	Place        func(hostInfos [][]byte) ([]Rank, error)
	DescribeHost func() []byte // It serves this machine. A remote daemon has its own.

	Universe int // It is the total of slots, and 0 means the number of ranks. Place may set it.

	Params *mca.Params // They are the launcher's own. Nil gives the defaults.

	// Environ is the launcher's environment; nil means os.Environ(). Ranks on this machine inherit
	// all of it, and the others its OMPI_* variables.
	Environ []string

	Prefix        string // It is Starling's folder on remote hosts, with mpirun in its bin.
	PreloadBinary bool   // Copy mpirun and the programs to remote hosts.

	// Dedicated means that this process starts nothing but this job.
	Dedicated bool

	Stdin   io.Reader // Nil is empty.
	StdinTo []int     // It lists ranks, or is one of StdinNone and StdinAll. Empty means rank 0.
	Stdout  io.Writer // Nil discards.
	Stderr  io.Writer // It also takes the launcher's own messages. Nil discards.
	Output  Output

	Timeout     time.Duration // 0 means no limit.
	HangTimeout time.Duration // The job ends with a report once the ranks have hung for this long, unless it is 0.
	ReportState bool          // On timeout, list the state of each rank even if none has called Init.
	StackTraces bool          // On timeout, show each rank's goroutines.

	// Signals is the channel from CatchSignals. It may be nil.
	Signals <-chan os.Signal
}

// These values of Job.StdinTo name no single rank.
const (
	StdinNone = -1
	StdinAll  = -2
)

// A Host is one node of the job.
type Host = plm.Host

// An App is one program of the job.
type App = protocol.App

// A Rank is one process of the job.
type Rank struct {
	Host int   // It is an index in Job.Hosts.
	App  int   // It is an index in Job.Apps.
	CPUs []int // The rank is bound to these, by the operating system's numbers. Empty leaves it unbound.
}

// Output says how the ranks' output is shown.
type Output = output.Format

// These exit statuses are the launcher's own.
const (
	StatusFailed   = 1
	StatusTimeout  = 110
	StatusNotFound = 127
)
