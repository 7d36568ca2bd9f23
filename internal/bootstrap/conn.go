package bootstrap

import "context"

// NoRank stands for the rank in a failure that is no single rank's.
const NoRank = -1

// A Conn is one rank's link to its launcher. It is safe for concurrent use.
type Conn interface {
	Locality
	Exchange
	Supervisor
}

// A Locality says which rank this is, and where it runs.
type Locality interface {
	Rank() int
	Size() int
	// Program numbers this rank's program on the launcher's command line, from 0.
	Program() int

	// Network is equal for exactly the ranks that share a loopback interface.
	Network() string
	// Node is equal for exactly the ranks that may share memory. It splits a Network further.
	Node() string
	// Host is the node's name, for messages.
	Host() string
	// LauncherPID is the process that started this node's ranks, or 0 if there is none.
	LauncherPID() int
}

// An Exchange carries values between the ranks.
type Exchange interface {
	// Put publishes a value of any length and content under a key of at most 40 letters, digits,
	// dots and underscores. Get finds it after the next Fence. A rank puts a key once.
	Put(key string, value []byte) error
	// Fence waits for all ranks, or for ctx to end or the job to fail, after which Get may fail.
	// A Get that starts meanwhile may wait for it.
	Fence(ctx context.Context) error
	Get(rank int, key string) ([]byte, error)

	// Modex is a Fence to which each rank contributes a value, under a topic that serves once. Rank 0 combines
	// the values, and all get the result. What a rank did not supply, being no Starling program, is empty.
	Modex(ctx context.Context, topic string, mine []byte, combine func(all [][]byte) []byte) ([]byte, error)
}

// A Supervisor watches the job for a rank, and speaks for the rank.
type Supervisor interface {
	// Watch names the function to call, from any goroutine, once the job is known to have failed.
	// It is called at once if that is known already.
	Watch(failed func(rank int, cause error))
	// Lost tells the launcher that this rank has lost a peer, so that whatever this rank does next
	// is not taken for the first cause.
	Lost(peer int, cause error)
	// Notice shows the user one line. The same text from many ranks is shown once.
	Notice(text string)
	// Describe names the function that says what this rank is doing, for the report on a job that
	// hangs. It is called from any goroutine.
	Describe(state func() string)

	// Leave is the last Fence, after which peers may hang up.
	Leave(ctx context.Context) error
	// MayLeaveFirst reports whether Leave may be called while other ranks are still at work. It then holds
	// up no Get, and Lost may be called meanwhile: the launcher knows whether the peer can have passed and
	// hung up, and otherwise fails the job.
	MayLeaveFirst() bool
	// Abort ends the whole job with a status, showing why. It does not return.
	Abort(status int, why string)
	// Close leaves the job: in good order if finalized, which needs a Leave or a Fence just before, and
	// otherwise as a failure. No goroutine or descriptor of the Conn outlives it.
	Close(finalized bool) error
}
