// Package protocol is the conversation between mpirun and the part of it that runs one host's ranks.
package protocol

import (
	"bytes"
	"encoding/gob"
	"errors"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// What mpirun sends, besides the kinds that are meant for ranks.
const (
	File      = frame.FirstDaemonKind + iota // Data continues the program of application Num
	Begin                                    // Data is a Spec: start the ranks
	Value                                    // Data is key=value, or a bare key that nobody put
	ModexData                                // Data continues the frames that tell rank 0 what all have brought to a conference
	Input                                    // Data is for the ranks that read stdin; none ends it
	Credit                                   // Num bytes of source Rank have been shown
	Signal                                   // send all ranks the signal named in Data, and echo this
	Finish                                   // all ranks have ended, with status Rank; give their children Num milliseconds
	Pause                                    // expect no heartbeat while Num is 1
	Heartbeat                                // in both directions: the link is alive

	// What a host sends, besides the kinds that come from ranks.

	Hello        // Data is the host's survey
	Started      // Rank is process Num
	Refused      // Rank cannot run: end the job with status Num, because of Data
	Put          // Data is key=value
	Get          // Data is a key
	Output       // source Rank wrote Data; none ends it
	Consumed     // Rank took Num bytes of input, or takes no more if Num is negative
	Exited       // Rank ended with status Num, by the signal named in Data if any
	ProgramEnded // process Num, which called Init under the wrapper of Rank, has ended
	Orphans      // the ranks have ended, but processes that they started catch the signal to stop
	Signalled    // the daemon itself got the signal named in Data
	Done         // nothing is left on this host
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
	Node           int // the host's number
	Size, Universe int
	Mapping        string   // in PMI's form
	Dir            string   // the launcher's directory
	Prefix         string   // whose bin and lib go first in the search paths
	Env            []string // for all ranks
	Merge          bool     // one pipe takes stdout and stderr
	Apps           []App
	Ranks          []Rank
}

// An App is a program with its surroundings.
type App struct {
	Argv, Agent []string
	Dir         string
	Path, Env   []string
	Edits       []EnvEdit
}

// A Rank is one process to start.
type Rank struct {
	Rank, App     int
	CPUs          []int
	Stdin         bool // it gets Input
	InheritsStdin bool // it gets the launcher's own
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
