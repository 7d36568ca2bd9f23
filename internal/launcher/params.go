package launcher

import (
	"time"

	"github.com/starling-mpi/starling/mca"
)

var (
	aggregate = mca.Bool("orte_base_help_aggregate", true,
		"show a message that many ranks send once, with a count").Alias("prte_base_help_aggregate").Level(3)
	abortOnStatus = mca.Bool("orte_abort_on_non_zero_status", true,
		"end the job when a rank exits with a status other than 0").Alias("prte_abort_on_non_zero_status").Level(3)
	allowUnfinalized = mca.Bool("orte_allowed_exit_without_sync", false,
		"let a rank exit with status 0 without calling Init or Finalize").Alias("prte_allowed_exit_without_sync").Level(3)
	inputLimit = mca.Size("iof_base_stdin_limit", 4<<30,
		"with --stdin all, how far one rank may read ahead of another; the gap is kept in a temporary file").Range(inputWindow, 1<<50).Level(3)

	concurrentLogins = mca.Int("plm_ssh_num_concurrent", 128, "the most daemons that are being started at one time").Range(1, 1<<20)
	startLimit       = mca.Duration("plm_base_start_timeout", time.Minute,
		"how long a host's daemon may take to start").Alias("orte_startup_timeout").Range(time.Millisecond, 24*time.Hour)
	heartbeatLimit = mca.Duration("plm_base_heartbeat_timeout", 30*time.Second,
		"how long the link to a host may be silent before the job is ended").Range(100*time.Millisecond, 24*time.Hour).Level(3)
)

// These time the steps by which a job ends. Ranks that catch no signal are gone within two seconds.
const (
	// causeWait is how long the launcher waits for the first cause when a rank has lost a peer.
	causeWait = 700 * time.Millisecond
	// survivorGrace is how long ranks have between hearing of a failure and SIGTERM.
	survivorGrace = 500 * time.Millisecond
	// signalDelay is how long the launcher holds a signal back. Commands such as timeout send theirs
	// twice, and that is no second Ctrl-C.
	signalDelay = 50 * time.Millisecond
	// slurmSignalDelay takes its place where Slurm's own signal may be on its way to the ranks.
	slurmSignalDelay = 400 * time.Millisecond
	// waitNotice is how long ranks may take to end before the launcher says that it waits for them.
	waitNotice = time.Second
	// lastWait bounds each wait for what should take no time: a killed rank, a daemon's exit.
	lastWait = 2 * time.Second
	// childLinger is how long the children of ranks that succeeded may go on writing.
	childLinger = time.Second
)
