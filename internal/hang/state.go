// Package hang explains a job that hangs. Each rank gives its State, a launcher or a test joins them
// into a Report, and a Judge tells a hang from slow work.
package hang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// NoRank is the Peer of a Line that waits for no one rank.
const NoRank = -1

// A State is a rank's account of itself.
type State struct {
	Activity uint64 // changes whenever an operation ends
	Lines    []Line
}

// A Line is one fact about a rank.
type Line struct {
	Kind Kind
	Text string
	Peer int // in the world
	For  time.Duration
}

// A Kind says what a Line tells of.
type Kind int

// The kinds of Line.
const (
	Note    Kind = iota
	Watched      // an operation with a Done channel
	Blocked      // a call that waits
)

// Notef returns a Line that is no wait.
func Notef(format string, args ...any) Line {
	return Line{Kind: Note, Text: fmt.Sprintf(format, args...), Peer: NoRank}
}

func (s State) blocked() bool {
	return slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Kind == Blocked })
}

// BlockedFor reports whether the rank waits in a call, and has begun no such wait within d.
func (s State) BlockedFor(d time.Duration) bool {
	return s.blocked() && !slices.ContainsFunc(s.Lines, func(l Line) bool { return l.Kind == Blocked && l.For < d })
}

// Encode returns the text that Decode reads: the activity, then a row of four fields for each Line.
func (s State) Encode() string {
	var text strings.Builder
	fmt.Fprintln(&text, s.Activity)
	for _, l := range s.Lines {
		fmt.Fprintf(&text, "%d\t%d\t%d\t%s\n", l.Kind, l.Peer, l.For, strings.ReplaceAll(l.Text, "\n", " "))
	}
	return text.String()
}

// Decode undoes Encode. A row of any other form becomes a Note.
func Decode(text string) (s State) {
	for row := range strings.Lines(text) {
		row = strings.TrimSuffix(row, "\n")
		if activity, err := strconv.ParseUint(row, 10, 64); err == nil {
			s.Activity = activity
		} else {
			s.Lines = append(s.Lines, decodeLine(row))
		}
	}
	return s
}

func decodeLine(row string) (l Line) {
	fields := strings.SplitN(row, "\t", 4)
	if _, err := fmt.Sscanf(row, "%d\t%d\t%d", &l.Kind, &l.Peer, &l.For); err != nil || len(fields) < 4 {
		return Notef("%s", row)
	}
	l.Text = fields[3]
	return l
}
