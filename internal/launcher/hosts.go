package launcher

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A host is the launcher's record of a node.
type host struct {
	Host
	local    bool
	orders   *protocol.Queue[frame.Frame]
	hangUp   context.CancelFunc // It tells whoever runs the daemon that it is no longer wanted.
	hostInfo []byte
	ranks    []*rank
	orphans  bool // The host waits for processes that its ranks have left behind.
	done     bool
}

// release ends the host's daemon, and any ranks that it still has.
func (h *host) release() {
	h.orders.Close()
	h.hangUp()
}

// connect starts a daemon for each host.
func (l *launcher) connect() (err error) {
	if len(l.job.Hosts) == 0 {
		return errors.New("the job has no hosts")
	}
	var starter *starter
	for _, described := range l.job.Hosts {
		h := &host{Host: described, orders: protocol.NewQueue[frame.Frame](), hangUp: func() {}, done: true}
		h.local = h.User == "" && h.Port == 0 && plm.IsLocal(h.Name)
		l.hosts = append(l.hosts, h)
		if !h.local && starter == nil {
			if starter, err = newStarter(l.job, l.environ); err != nil {
				return fmt.Errorf("cannot start anything on %s: %w", h.Name, err)
			}
		}
	}
	for _, h := range l.hosts {
		l.startDaemon(h, starter)
	}
	return nil
}

func (l *launcher) startDaemon(h *host, starter *starter) {
	h.done = false
	l.activeHosts++
	l.awaitingHello++
	report := func(f frame.Frame) { l.post(func() { l.handleReport(h, f) }) }
	if h.local {
		l.tasks.Go(func() {
			daemon.Serve(daemon.Config{Environ: l.environ, Stdin: l.job.inheritable(), Dedicated: l.job.Dedicated,
				DescribeHost: l.job.DescribeHost, Orders: h.orders, Report: report})
		})
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.hangUp = cancel
	lost := func(err error) { l.post(func() { l.hostLost(h, err) }) }
	l.tasks.Go(func() { starter.run(ctx, h.Host, h.orders, report, lost) })
}

// closeHost gives up a host, whatever its ranks are doing.
func (l *launcher) closeHost(h *host) {
	if h.done {
		return
	}
	h.done = true
	l.activeHosts--
	h.release()
	for _, r := range h.ranks {
		l.sink.Write(protocol.SourceOf(r.number, false), nil)
		l.sink.Write(protocol.SourceOf(r.number, true), nil)
		l.ended(r)
	}
}

func (l *launcher) hostLost(h *host, err error) {
	if !h.done {
		if len(h.ranks) > 0 {
			err = fmt.Errorf("%w; it ran %s", err, rankList(h.ranks))
		}
		l.fail(&cause{status: StatusFailed, text: err.Error()})
		l.closeHost(h)
	}
}

// handleReport acts on a daemon's report.
func (l *launcher) handleReport(h *host, f frame.Frame) {
	if h.done {
		return
	}
	switch f.Kind {
	case protocol.Hello:
		plm.Framework.Logf(l.job.Params, 10, "%s is ready", h.Name)
		h.hostInfo = f.Data
		if l.awaitingHello--; l.awaitingHello == 0 && !l.ending {
			l.begin()
		}
	case protocol.Put:
		key, value, _ := strings.Cut(string(f.Data), "=")
		l.values[key] = value
	case protocol.Get:
		entry := string(f.Data)
		if value, ok := l.values[entry]; ok {
			entry += "=" + value
		}
		h.orders.Put(frame.Text(protocol.Value, 0, 0, entry))
	case protocol.Signal:
		l.signalDelivered(string(f.Data))
	case protocol.Signalled:
		l.daemonSignalled(h, string(f.Data))
	case protocol.Orphans:
		h.orphans = true
	case protocol.Done:
		l.closeHost(h)
	default:
		l.handleRankReport(h, f)
	}
}

func (l *launcher) handleRankReport(h *host, f frame.Frame) {
	number := f.Rank
	if f.Kind == protocol.Output {
		number >>= 1
	}
	if number < 0 || number >= len(l.ranks) || l.ranks[number].host != h {
		l.hostLost(h, fmt.Errorf("the daemon on %s is out of step: %.200q", h.Name, f.Data))
		return
	}
	r := l.ranks[number]
	switch text := string(f.Data); f.Kind {
	case protocol.Output:
		l.sink.Write(protocol.Source(f.Rank), f.Data)
	case protocol.Consumed:
		l.input.consumed(r.number, f.Num)
	case protocol.Started:
		r.pid = f.Num
		l.sink.Started(r.number, h.Name, r.pid)
	case protocol.Refused:
		if f.Num == StatusNotFound {
			text += "; after the options, name a built program, a Go file or a package's folder"
		}
		l.fail(&cause{status: f.Num, rank: r, text: fmt.Sprintf("cannot run %v: %s", r, text)})
	case frame.Joined:
		l.joined(r)
	case frame.Arrive:
		l.arrived(r, f.Num, f.Data)
	case frame.ModexResult:
		l.finishModex(r, f.Data)
	case frame.Finalized:
		r.finalized = true
	case protocol.Exited:
		l.exited(r, f.Num, text)
	case protocol.ProgramEnded:
		l.programEnded(r, f.Num)
	case frame.Abort:
		l.aborted(r, f.Num, text)
	case frame.Lost:
		l.lostPeer(r, f.Num, text)
	case frame.Left:
		l.left(r, fmt.Sprintf("%v left the job without finalizing", r))
	case frame.Notice:
		l.noticed(text)
	case frame.Report:
		l.answered(r, text)
	}
}
