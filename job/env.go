package job

import (
	"errors"
	"io"
)

// The classes of error that components report. Package mpi gives them the same names.
var (
	ErrTruncated = errors.New("message truncated")
	ErrCanceled  = errors.New("receive canceled")
	ErrMismatch  = errors.New("ranks disagree")
	ErrPeerLost  = errors.New("peer lost")
	ErrClosed    = errors.New("already closed")
)

// ErrNoKey is the answer of Env.Get for a key that the rank has not put.
var ErrNoKey = errors.New("no such key")

// An Env is one rank's view of its job.
//
// A rank, peer or process named here is an index into this rank's table of processes. The first entries are
// the ranks of the world, in order. Others may be added at any time, each on a node of its own, so keep what
// belongs to a peer in a [PerProcess] or a map.
//
// A component is first opened, and may Put its address. When all ranks have got that far it is
// started, and may Get those of the others. Nothing is polled until all components have started.
//
// The methods are safe for concurrent use, with or without the engine's lock unless they say
// otherwise. Only Starling implements Env, and may add methods.
type Env interface {
	// Rank returns this rank's number, from 0.
	Rank() int
	// Size returns the number of ranks in the world.
	Size() int
	// Processes returns the number of entries that the table has now.
	Processes() int
	// NumberAt returns this rank's index in the table of a process, and so is how to name itself to that
	// process. Within the world it is Rank.
	NumberAt(process int) int
	// Precedes is true on exactly one of two processes that ask about each other. Within the world that
	// is the lower rank.
	Precedes(process int) bool

	// Node numbers the nodes from 0, in the order of their lowest ranks. The ranks of one node can
	// share memory.
	Node(rank int) int
	// Host names a rank's node, for messages.
	Host(rank int) string
	// SharesLoopback reports whether rank is reached at 127.0.0.1. That holds within a node, and
	// between pretend nodes.
	SharesLoopback(rank int) bool
	// SharesCores reports whether this rank and another are processes that compete for the processors of one kernel.
	// If it holds for all of some ranks on one of them, it does on each.
	SharesCores(rank int) bool
	// Secret is 32 random bytes that are given only to this job's ranks. Some launchers send them
	// over the network in clear.
	Secret() [32]byte

	// Put publishes a value. It is for components that are being opened.
	Put(key string, value []byte)
	// Get returns what a rank has put. The first Get of a rank asks the launcher, so look up only
	// the peers in use.
	Get(rank int, key string) ([]byte, error)

	// Shared returns this rank's value for a key, calling open if there is none yet. It lets two
	// components share a resource, which is closed after both.
	Shared(key any, open func() (io.Closer, error)) (io.Closer, error)
	// Sibling returns the Env of a rank on this node and in this process, or nil for any other.
	Sibling(rank int) Env
	// Process returns the process id of a rank on this node, as the kernel reports it.
	Process(rank int) (pid int, err error)
	// Segment returns size bytes of zeroed, page-aligned memory that ranks of this node share. It
	// costs memory only where touched. All those ranks call it alike, without the engine's lock and
	// with a key that ranks[0] has not used before. All but ranks[0] wait for that one.
	Segment(ranks []int, key string, size int) (Segment, error)
	// Ring wakes the engine of a rank on this node. It never blocks, and costs a system call, so
	// ring only when a Source of that rank has said, through shared memory, that it is armed.
	Ring(rank int)

	// Engine returns the engine that drives this rank's components.
	Engine() *Engine
	// Fail reports that a peer is gone or has broken the protocol. By default that stops the engine, and
	// so fails every operation with ErrPeerLost; the package overview has the other outcome. It needs the
	// engine's lock. In the last step of Finalize, where peers hang up in any order, it does nothing.
	Fail(peer int, cause error)
	// Notice shows the user one line. The same text from many ranks is shown once.
	Notice(text string)
}

// A Segment is one rank's mapping of shared memory.
type Segment interface {
	// Bytes returns the memory.
	Bytes() []byte
	// Unmap ends the mapping. Its bytes must not be touched again.
	Unmap()
	// Retire is Unmap for memory that the user has seen: the bytes stay addressable, but are no
	// longer shared and mean nothing. After a quarantine, a later Segment may take their place.
	Retire()
}
