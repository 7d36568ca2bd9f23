// Package hang explains a job that hangs. Each rank gives its State, a launcher or a test joins them
// into a Report, and a Detector tells a hang from slow work.
package hang

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// NoRank is the Peer of a Line that waits for no one rank.
const NoRank = -1

// A State is what a rank reports about itself.
type State struct {
	Activity uint64        // It changes whenever an operation ends or bytes move.
	Quiet    time.Duration // It has not changed for at least this long.
	AtWork   bool          // A goroutine of the program can go on by itself, or a wait has a deadline.
	Lines    []Line
}

// A Line is one fact about a rank.
type Line struct {
	Kind Kind
	Text string
	Peer int // It is a rank in the world.
	For  time.Duration
	Site string // It is the program's file and line, if they are known.
}

// A Kind says what a Line tells of.
type Kind int

// The kinds of Line.
const (
	Note    Kind = iota
	Watched      // An operation has a Done channel.
	Blocked      // A call waits.
)

// Notef returns a Line that is no wait.
func Notef(format string, args ...any) Line {
	return Line{Kind: Note, Text: fmt.Sprintf(format, args...), Peer: NoRank}
}

func (s State) blocked() bool {
	return slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Kind == Blocked })
}

// StalledFor reports whether the rank has waited for d, with nothing at work and nothing moving.
func (s State) StalledFor(d time.Duration) bool {
	waits := slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Kind != Note })
	recent := slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Kind != Note && l.For < d })
	return waits && !recent && !s.AtWork && s.Quiet >= d
}

// Encode returns the JSON that Decode reads.
func (s State) Encode() string {
	text, _ := json.Marshal(s) // A State has nothing that JSON refuses.
	return string(text)
}

// Decode undoes Encode. Any other text becomes a Note, and none is the zero State.
func Decode(text string) (s State) {
	if text != "" && json.Unmarshal([]byte(text), &s) != nil {
		return State{Lines: []Line{Notef("%s", strings.ToValidUTF8(text, "?"))}}
	}
	return s
}
