package output

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/sys/container"
)

// A Format says how the ranks' output looks, and to which files it is copied.
type Format struct {
	Tag       bool // Start each line with its rank and stream.
	TagStyle  TagStyle
	Timestamp bool // Start each line with the date and time.
	Merge     bool // Treat the ranks' stderr as stdout.
	Raw       bool // Show output as it comes, though lines may then mix; a tag or a timestamp needs whole lines.

	Dir     string // Also write Dir/1/rank.RANK/stdout and stderr.
	NoJobID bool   // Leave the 1 out of that path.
	File    string // Also write File.JOB.RANK.out and .err, in place of Dir's files.
	NoCopy  bool   // Write only to those files.
}

// A TagStyle is a way to name a rank at the start of its lines.
type TagStyle int

// Each style is followed by <stdout>: or <stderr>:.
const (
	ShortTag    TagStyle = iota // It looks like [1,RANK].
	RankTag                     // It looks like [RANK].
	FullNameTag                 // It looks like [JOB,RANK].
	DetailedTag                 // It looks like [1,RANK][HOST:PID].
)

// jobName has the form of Open MPI 5's, for which scripts look.
var jobName = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("prterun-%s-%d@1", host, os.Getpid())
})

// A labeller makes the start of each line.
type labeller struct {
	Format
	processes container.SyncMap[int, string] // It maps a rank to its HOST:PID.
}

// Started tells where a rank runs. It comes before that rank's first Write.
func (s *Sink) Started(rank int, host string, pid int) {
	if l := s.files.labels; l.TagStyle == DetailedTag {
		l.processes.Store(rank, fmt.Sprintf("%s:%d", host, pid))
	}
}

func (l *labeller) prefix(source protocol.Source) (prefix string) {
	if source == launcher {
		return ""
	}
	if l.Timestamp {
		prefix = time.Now().Format("[" + time.ANSIC + "]")
	}
	if !l.Tag {
		return prefix
	}
	switch rank := source.Rank(); l.TagStyle {
	case RankTag:
		prefix += fmt.Sprintf("[%d]", rank)
	case FullNameTag:
		prefix += fmt.Sprintf("[%s,%d]", jobName(), rank)
	case DetailedTag:
		process, _ := l.processes.Load(rank)
		prefix += fmt.Sprintf("[1,%d][%v]", rank, process)
	default:
		prefix += fmt.Sprintf("[1,%d]", rank)
	}
	return prefix + "<" + source.Name() + ">:"
}
