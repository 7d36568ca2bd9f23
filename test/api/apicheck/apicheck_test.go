package main

import (
	"strings"
	"testing"
)

const sample = `package p // import "` + module + `/p"

const Limit = 128
const Half = 0.5
var Default Mode
type Mode uint8
type Alias[T any] = Box[T]
type Word interface{ ~int | ~uint }
type Sink interface{ Deliver(frame []byte) }
type Env interface{ Rank() int; private() }
type lender struct{ Lent int }
func (lender) Borrow()
type Handle struct{ Tag int; id int; lender }
func (Handle) Wait() error
type Box[T any] struct{ Value T }
func (*Box[E]) Put(v E)
func Send(to int) error
func Load[T Word](v T)
func Make[T any](v T)
type Set[T any] []T
`

func recordOf(t *testing.T, source string) string {
	t.Helper()
	parsed, err := parse(source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return render(parsed.Packages)
}

func TestRecordHasAllThatAPIDiffSees(t *testing.T) {
	sample := strings.Replace(sample, "Lent int", "", 1) // which only the record sees
	for _, pair := range [][2]string{{sample, recordOf(t, sample)}, {recordOf(t, sample), sample}} {
		incompatible, added, err := compare(pair[0], pair[1], nil)
		if err != nil || len(incompatible)+len(added) > 0 {
			t.Errorf("error %v, incompatible %q, added %q", err, incompatible, added)
		}
	}
}

func TestChanges(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"func Send(to int) error", "", "incompatible"},
		{"Send(to int)", "Send(to, tag int)", "incompatible"},
		{"Deliver(frame []byte)", "Deliver(frame []byte); Flush()", "incompatible"},
		{"Limit = 128", "Limit = 64", "incompatible"},
		{"Half = 0.5", "Half = 0.25", "incompatible"},
		{"Mode uint8", "Mode string", "incompatible"},
		{"~int | ~uint", "~int", "incompatible"},
		{"Tag int;", "", "incompatible"},
		{"id int", "id []int", "incompatible"}, // Handles can no longer be compared
		{"(Handle) Wait", "(*Handle) Wait", "incompatible"},
		{"Put(v E)", "Put(v []E)", "incompatible"},
		{"Lent int", "", "incompatible"},
		{"func (lender) Borrow()", "", "incompatible"},
		{"~int | ~uint", "~int | ~uint | ~float64", "added"},
		{"Load[T Word]", "Load[T ~int]", "incompatible"},
		{"Make[T any]", "Make[T Word]", "incompatible"},
		{"Set[T any]", "Set[T comparable]", "incompatible"},
		{module + "/p", module + "/q", "incompatible"},
		{"Rank() int;", "Rank() int; Size() int;", "added"},
		{"Tag int;", "Tag, Count int;", "added"},
		{"func Send", "func Recv()\nfunc Send", "added"},
		{"Send(to int)", "Send(peer int)", "the same"},
		{"id int", "id, generation uint64", "the same"},
	} {
		incompatible, added, err := compare(recordOf(t, sample), recordOf(t, strings.Replace(sample, tc.old, tc.new, 1)), nil)
		got := "the same"
		if len(incompatible) > 0 {
			got = "incompatible"
		} else if len(added) > 0 {
			got = "added"
		}
		if err != nil || got != tc.want {
			t.Errorf("%q to %q is %s, want %s: %q %q, error %v", tc.old, tc.new, got, tc.want, incompatible, added, err)
		}
	}
}
