package placement

import (
	"cmp"

	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// A Policy says how one program's ranks are mapped, numbered and bound. Each part's zero value
// means that the user said nothing of it.
type Policy struct {
	Map     Mapping
	Rank    Ranking
	Bind    Binding
	PerHost int // It comes from -N.
	Width   int // It comes from --cpus-per-proc.
}

// Or returns p with the parts that it leaves open taken from defaults.
func (p Policy) Or(defaults Policy) Policy {
	if p.Map.By == 0 {
		defaults.Map.Width = cmp.Or(p.Map.Width, p.Width, defaults.Map.Width)
		defaults.Map.File = cmp.Or(p.Map.File, defaults.Map.File)
		p.Map = defaults.Map
	}
	if p.Map.Per == 0 {
		p.PerHost = cmp.Or(p.PerHost, defaults.PerHost)
	}
	p.Rank, p.Bind, p.Width = cmp.Or(p.Rank, defaults.Rank), cmp.Or(p.Bind, defaults.Bind), cmp.Or(p.Width, defaults.Width)
	return p
}

// SetsCount reports whether the policy fixes a number of ranks for each host.
func (p Policy) SetsCount() bool { return p.PerHost > 0 || p.Map.Per > 0 }

// width is the number of cores that each rank asked for, or 0.
func (p Policy) width() int { return cmp.Or(p.Map.Width, p.Width) }

// A Mapping picks a host, and a part of it, for each process.
type Mapping struct {
	By    Mapper
	Level topology.Level // It goes with ByObject.
	Per   int            // ppr puts this many processes on each object.
	Width int            // PE gives each process this many cores.
	Span  bool           // Balance over the objects of all hosts, instead of filling each host.
	File  string         // ByRankfile needs it, and BySequence may have it.
}

// level is the kind of object that a process is mapped to.
func (m Mapping) level() topology.Level {
	if m.By == ByObject {
		return m.Level
	}
	return topology.Host
}

// A Mapper is a way to go through hosts.
type Mapper int

// The default mapper is BySlot.
const (
	BySlot     Mapper = iota + 1 // Fill each host before the next.
	ByNode                       // Give one to each host in turn.
	ByObject                     // Fill each host, taking its objects in turn.
	BySequence                   // Start one for each mention of a host.
	ByRankfile                   // Do as BySequence, with the cores of each.
)

// A Ranking numbers the processes once they have their places.
type Ranking struct {
	Order   Order
	Level   topology.Level
	AtLevel bool // Otherwise the objects are those of the mapping.
}

// An Order is a way to go through processes.
type Order int

// The default order follows the mapping.
const (
	HostByHost    Order = iota + 1 // Users call it slot.
	AcrossHosts                    // Users call it node.
	AcrossObjects                  // Take a host's objects in turn, then the next host's.
	Fill                           // Go object by object.
	Span                           // Take the objects of all hosts in turn.
)

// A Binding holds each process to some CPUs.
type Binding struct {
	To          Binder
	Level       topology.Level // It goes with ToObject.
	Overload    Permission     // It concerns more ranks than cores, which the default allows with a notice.
	IfSupported bool
}

// A Binder says to what a process is bound. The default is an even share of its host's cores.
type Binder int

// A process is bound to nothing, or to an object of some level.
const (
	ToNothing Binder = iota + 1
	ToObject
)

// A Permission is the user's choice about going past a limit. The zero value means no choice.
type Permission int

// The user may allow or forbid it.
const (
	Allowed Permission = iota + 1
	Forbidden
)

// Rules hold for all the programs of a job.
type Rules struct {
	Oversubscribe Permission
	NoLocal       bool  // No rank runs on the launcher's host.
	Threads       bool  // Hardware threads count as cores.
	Cores         []int // If not nil, use only these cores of each host, counted from 0.
	Ordered       bool  // Ranks take one of Cores each, in the order given.

	DryRun, ReportBindings bool // They change no plan, but may be written as modifiers.
}

// Or returns r with the parts that it leaves open taken from defaults.
func (r Rules) Or(defaults Rules) Rules {
	r.Oversubscribe = cmp.Or(r.Oversubscribe, defaults.Oversubscribe)
	r.NoLocal, r.Threads = r.NoLocal || defaults.NoLocal, r.Threads || defaults.Threads
	r.Ordered, r.DryRun, r.ReportBindings = r.Ordered || defaults.Ordered, r.DryRun || defaults.DryRun, r.ReportBindings || defaults.ReportBindings
	if r.Cores == nil {
		r.Cores = defaults.Cores
	}
	return r
}
