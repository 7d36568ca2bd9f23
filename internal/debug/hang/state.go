// Package hang explains a job that hangs. Each rank gives its State, a launcher or a test joins them
// into a Report, and a Detector tells a hang from slow work.
package hang

import (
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

const (
	stateFormat = "%d %d %t\n"
	lineFormat  = "%d %d %d %q %q\n"
)

// Encode returns the text that Decode reads: a row for the State, and then one for each Line.
func (s State) Encode() string {
	text := fmt.Appendf(nil, stateFormat, s.Activity, s.Quiet, s.AtWork)
	for _, l := range s.Lines {
		text = fmt.Appendf(text, lineFormat, l.Kind, l.Peer, l.For, l.Text, l.Site)
	}
	return string(text)
}

// Decode undoes Encode. A row of any other form becomes a Note.
func Decode(text string) (s State) {
	for row := range strings.Lines(text) {
		var l Line
		var head State
		if _, err := fmt.Sscanf(row, lineFormat, &l.Kind, &l.Peer, &l.For, &l.Text, &l.Site); err == nil {
			s.Lines = append(s.Lines, l)
		} else if _, err := fmt.Sscanf(row, stateFormat, &head.Activity, &head.Quiet, &head.AtWork); err == nil {
			s.Activity, s.Quiet, s.AtWork = head.Activity, head.Quiet, head.AtWork
		} else {
			s.Lines = append(s.Lines, Notef("%s", strings.TrimSuffix(row, "\n")))
		}
	}
	return s
}
