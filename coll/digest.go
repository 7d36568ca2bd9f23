package coll

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/pml"
)

// A collective's tag has its sequence, which is matched, and its digest, which the receiver compares.
//
// The sequence is the low 8 bits of the collective's number. That it wraps is safe because a rank ends
// one collective before it starts the 256th after it, and messages match in the order
// sent. Ranks that disagree can leave a message unreceived, so the digest also counts the wraps, and
// such a message is never taken for data.
//
// The digest is a sum of fields with weights, modulo a prime. So a difference in one field always shows,
// unless it is a multiple of that prime.
const (
	modulus = 32749

	operations = 16 // This bounds op.Op.Code, which is 0 for all of the user's.
	mixed      = reflect.Complex128 + 1
	elements   = int(mixed) + 1
	reductions = int(Exscan-Reduce) + 1

	maxKinds = 48
	// rootWeight counts the calls that have one root, so that those on up to 21 ranks all differ.
	rootWeight = maxKinds + reductions*operations*elements
	wrapWeight = 20011
	restWeight = 12289
)

// MaxUndigestedSize is the longest buffer or block whose size is no part of its call's digest. A context should send
// all sizes up to it in one way, or ranks that disagree could take a message of one algorithm for that of another.
const MaxUndigestedSize = 4 << 10

// These digests are reserved, so no call has them.
const (
	// failedDigest marks the messages of a rank that has met an error in the collective.
	failedDigest = 1<<pml.DigestBits - 1 - iota
	// setUpDigest marks the messages of Comm.SetUp.
	setUpDigest
	// monitorDigest marks the messages by which monitors compare calls.
	monitorDigest
	// minReservedDigest is the least of them.
	minReservedDigest = monitorDigest
)

// A summary is what ranks must agree on about a call, as far as a digest can name it.
type summary struct {
	root      int
	kind      Kind
	operation uint8
	element   uint8 // It is a reflect.Kind, or mixed; an empty buffer has none.
}

func (s *summary) code() uint64 {
	index := int(s.kind)
	if reduces(s.kind) {
		index = maxKinds + (int(s.kind-Reduce)*operations+int(s.operation))*elements + int(s.element)
	}
	return uint64(index + s.root*rootWeight)
}

// summaryOf is the inverse of code for one root. It reports whether there is such a call.
func summaryOf(index, root int) (s summary, ok bool) {
	if index < maxKinds {
		s = summary{root: root, kind: Kind(index)}
		ok = s.kind < Reduce || s.kind > Exscan && index < len(kindNames)
	} else if index -= maxKinds; index < reductions*operations*elements {
		s = summary{root, Reduce + Kind(index/elements/operations), uint8(index / elements % operations), uint8(index % elements)}
		_, ok = op.FromCode(s.operation)
		ok = ok || s.operation == 0
	}
	return s, ok && (root == 0 || hasRoot(s.kind))
}

func (s summary) String() string {
	text := s.kind.String()
	if hasRoot(s.kind) {
		text += fmt.Sprintf(" with root %d", s.root)
	}
	if !reduces(s.kind) {
		return text
	}
	if o, ok := op.FromCode(s.operation); ok {
		text += fmt.Sprintf(" by %v", o)
	} else {
		text += " by NewOp"
	}
	switch kind := reflect.Kind(s.element); kind {
	case reflect.Invalid:
		return text + " on no data"
	case mixed:
		return text + " on mixed types"
	default:
		return fmt.Sprintf("%s on %v", text, kind)
	}
}

// differences names what two calls disagree about.
func (s summary) differences(t summary) (about []string) {
	if s.kind != t.kind {
		return []string{"the call"}
	}
	if s.root != t.root {
		about = append(about, "the root")
	}
	if s.operation != t.operation {
		about = append(about, "the operation")
	}
	switch {
	case s.element == t.element:
	case s.element == 0 || t.element == 0:
		about = append(about, "sizes")
	default:
		about = append(about, "types")
	}
	return about
}

// A digester makes the tag of the running collective, and explains the digests that differ from it.
type digester struct {
	ranks int
	own   summary
	wraps uint64
	rest  uint64 // It hashes what a summary has no room for, and is 0 for most short calls.
}

// begin returns the tag of a call. It writes field by field, as a summary that is built on the stack and
// copied would stall the processor.
func (d *digester) begin(number uint64, call *Call) int {
	own := &d.own
	own.root, own.kind, own.operation, own.element = call.Root, call.Kind, 0, 0
	d.wraps, d.rest = number>>8, 0
	size := 0
	switch call.Kind {
	case Barrier: // Its code is 0.
		return pml.CollectiveTag(uint8(number), uint16(d.wraps*wrapWeight%modulus))
	case Reduce, Allreduce, ReduceScatter, Scan, Exscan:
		own.operation, _ = call.Op.Code()
		if size = call.Src.Size(); size > 0 {
			if own.element = uint8(min(call.Src.Type().Kind(), mixed)); own.element == uint8(mixed) || call.Counts != nil {
				d.rest = hashOperands(call)
			}
		}
	case Bcast, Scatter:
		size = call.Dst.Size()
	case Gather, Allgather, Alltoall:
		size = call.Src.Size()
	case Allgatherv: // Parts travel in bundles, whose sizes can agree where theirs do not.
		d.rest = hashSizes(call.Dsts)
	}
	if size > MaxUndigestedSize {
		d.rest += uint64(size)
	}
	return pml.CollectiveTag(uint8(number), uint16((own.code()+d.wraps*wrapWeight+d.rest*restWeight)%modulus))
}

// hashOperands hashes a sequence of mixed kinds, and ReduceScatter's counts. Equal counts add nothing,
// as they are the same as none.
func hashOperands(call *Call) (hash uint64) {
	elements := call.Src.Type()
	if elements.Kind() >= mixed {
		hash = call.Src.Signature() % modulus
	}
	for rank, count := range call.Counts {
		excess := (count - call.Counts[0]) * elements.Size()
		hash += uint64(rank*rank+1) * uint64(excess%modulus+modulus) % modulus
	}
	return hash
}

func hashSizes(parts []datatype.Buffer) (hash uint64) {
	for _, part := range parts {
		hash = hash*31 + uint64(part.Size())
	}
	return hash % modulus
}

// compare explains a digest that is not the running call's, given the size of what it came with. A digest has too
// few bits to be inverted in general, so compare names the other call only where a single one is likely.
func (d *digester) compare(digest uint16, bytes int) difference {
	var near, far []summary
	for _, theirs := range d.candidates(digest, d.rest) {
		// Among so many calls, a hash that differs would often fit one by chance.
		hashed := d.rest != 0 || bytes > MaxUndigestedSize
		switch n := len(d.own.differences(theirs)); {
		case n == 1 && (theirs.kind == d.own.kind || !hashed || !reduces(theirs.kind) ||
			theirs.operation == d.own.operation && theirs.element == d.own.element):
			near = append(near, theirs)
		case !hashed:
			far = append(far, theirs)
		}
	}
	if d.rest != 0 { // The other call may be a short one.
		near = append(near, slices.DeleteFunc(d.candidates(digest, 0), func(s summary) bool { return s.kind == d.own.kind || reduces(s.kind) })...)
	}
	likely := slices.DeleteFunc(slices.Clone(near), func(s summary) bool { return s.kind != d.own.kind })
	if len(likely) == 0 {
		likely = slices.Concat(near, far)
	}
	diff := difference{own: d.own.String()}
	if len(likely) == 1 {
		theirs := likely[0]
		diff.about, diff.theirs = strings.Join(d.own.differences(theirs), " and "), theirs.String()
		diff.otherSteps = theirs.kind != d.own.kind || theirs.root != d.own.root
	}
	return diff
}

// candidates returns the calls that have a digest, given the rest.
func (d *digester) candidates(digest uint16, rest uint64) (calls []summary) {
	code := int(uint64(digest) + modulus - (d.wraps*wrapWeight+rest*restWeight)%modulus)
	for root := range min(d.ranks, modulus) {
		if s, ok := summaryOf((code+modulus-root*rootWeight%modulus)%modulus, root); ok {
			calls = append(calls, s)
		}
	}
	return calls
}

// A difference says how two ranks' calls differ. If that cannot be told, it has only own.
type difference struct {
	about       string // An example is "the root".
	own, theirs string // An example is "Bcast with root 0".
	// otherSteps says that the ranks run different algorithms, and so cannot finish together.
	otherSteps bool
}
