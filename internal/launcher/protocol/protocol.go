// Package protocol defines the messages between mpirun and the daemon that runs one host's ranks.
package protocol

import (
	"bytes"
	"encoding/gob"
	"errors"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// mpirun sends these, besides the kinds that are meant for ranks.
const (
	File      = frame.FirstDaemonKind + iota // Data continues the program of application Num.
	Begin                                    // Data is a Spec: start the ranks.
	Value                                    // Data is key=value, or a bare key that nobody put.
	ModexData                                // Data continues the Contribution frames for rank 0.
	Input                                    // Data is for the ranks that read stdin; none ends it.
	Credit                                   // Num bytes of source Rank have been shown.
	Signal                                   // Send all ranks the signal named in Data, and echo this.
	Finish                                   // All ranks have ended, with status Rank; give their children Num milliseconds.
	Pause                                    // Expect no heartbeat while Num is 1.
	Heartbeat                                // It goes in both directions, and says that the link is alive.

	// A daemon sends these, besides the kinds that come from ranks.

	Hello        // Data describes the host, for Job.Place.
	Started      // Rank is process Num.
	Refused      // Rank cannot run: end the job with status Num, because of Data.
	Put          // Data is key=value.
	Get          // Data is a key.
	Output       // Source Rank wrote Data; none ends it.
	Consumed     // Rank took Num bytes of input, or takes no more if Num is negative.
	Exited       // Rank ended with status Num, by the signal named in Data if any.
	ProgramEnded // Process Num, which called Init under the wrapper of Rank, has ended.
	Orphans      // The ranks have ended, but processes that they started catch the signal to stop.
	Signalled    // The daemon itself got the signal named in Data.
	Done         // Nothing is left on this host.
)

// Window is how much of one source's output may be on its way. Beyond it the rank's writes block,
// so that no queue grows and the news of a failure never waits behind output.
const Window = 128 << 10

// A Source is one rank's stdout or stderr.
type Source int

// SourceOf names a rank's stdout, or its stderr.
func SourceOf(rank int, stderr bool) Source {
	if stderr {
		return Source(2*rank + 1)
	}
	return Source(2 * rank)
}

// Rank returns the rank that writes to s.
func (s Source) Rank() int { return int(s) / 2 }

// Stderr reports whether s is its rank's stderr.
func (s Source) Stderr() bool { return s%2 == 1 }

// Name returns "stdout" or "stderr".
func (s Source) Name() string {
	if s.Stderr() {
		return "stderr"
	}
	return "stdout"
}

// A Spec is one host's share of a job.
type Spec struct {
	Host           string
	Node           int // It is the host's number.
	Size, Universe int
	Mapping        string   // It is in PMI's form.
	Dir            string   // It is the launcher's directory.
	Prefix         string   // Its bin and lib go first in the search paths.
	Env            []string // It applies to all ranks.
	Merge          bool     // One pipe takes stdout and stderr.
	Apps           []App
	Ranks          []Rank
}

// An App is one program of the job. Its index is its ranks' application number.
type App struct {
	Argv []string // Argv[0] is looked up on the rank's host: in Path, PATH, then Dir.
	Dir  string   // It must exist. Empty means the launcher's directory, where the host has it.
	Path []string
	Env  []string // The ranks on every host get these NAME=value entries. The last of a name wins.
	Ship bool     // Argv[0] exists only here, as when mpirun built it: copy it to remote hosts.

	Edits []EnvEdit // They are made after Env.
	Agent []string  // This command runs instead, and is given the program's file and arguments.
}

// A Rank is one process to start.
type Rank struct {
	Rank, App     int
	CPUs          []int
	Stdin         bool // It gets Input.
	InheritsStdin bool // It gets the launcher's own stdin.
}

// Encode returns the Data of Begin. Unlike JSON, gob keeps arguments that are not UTF-8.
func (s *Spec) Encode() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(s)
	return data.Bytes(), err
}

var errNoProgram = errors.New("a rank has no program")

// DecodeSpec reverses Encode.
func DecodeSpec(data []byte) (*Spec, error) {
	s := new(Spec)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(s); err != nil {
		return nil, err
	}
	for _, r := range s.Ranks {
		if r.App < 0 || r.App >= len(s.Apps) || len(s.Apps[r.App].Argv) == 0 {
			return nil, errNoProgram
		}
	}
	return s, nil
}
