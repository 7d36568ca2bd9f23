package launcher

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/mca"
)

// preloadScript receives $1 bytes of mpirun, runs it with the other arguments, and removes it.
// It is one line without "!" or "\", which every login shell passes on.
const preloadScript = `d=$(mktemp -d "${TMPDIR:-/tmp}/starling-XXXXXXXX") || exit; ` +
	`clean() { rm -rf "$d"; }; trap clean EXIT; trap exit HUP INT TERM PIPE; ` +
	`head -c "$1" >"$d/mpirun" && [ $(wc -c <"$d/mpirun") -eq "$1" ] && chmod 700 "$d/mpirun" && shift && "$d/mpirun" "$@"`

// A starter starts daemons.
type starter struct {
	params *mca.Params
	method mca.Opened[plm.Method]
	argv   []string // The daemon's arguments follow it.
	binary []byte   // It is mpirun itself, if that is to be sent.
	logins chan struct{}
}

func newStarter(job *Job, environ []string) (s *starter, err error) {
	s = &starter{params: job.Params, logins: make(chan struct{}, concurrentLogins.In(job.Params))}
	if s.method, err = plm.Open(job.Params, environ); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	switch {
	case job.Prefix != "" && !job.PreloadBinary:
		s.argv = []string{filepath.Join(job.Prefix, "bin", "mpirun")}
		return s, nil
	case job.PreloadBinary && err == nil:
		s.binary, err = os.ReadFile(self)
		s.argv = []string{"/bin/sh", "-c", preloadScript, "sh", strconv.Itoa(len(s.binary))}
	default:
		s.argv = []string{self}
	}
	return s, err
}

// run starts a host's daemon and carries frames both ways, until ctx ends or the daemon is lost.
func (s *starter) run(ctx context.Context, h Host, orders *protocol.Queue[frame.Frame], report func(frame.Frame), lost func(error)) {
	select {
	case s.logins <- struct{}{}:
	case <-ctx.Done():
		return
	}
	a, replies, err := s.start(ctx, h)
	<-s.logins
	if err != nil {
		lost(fmt.Errorf("cannot start mpirun on %s: %w", h.Name, err))
		return
	}
	limit := heartbeatLimit.In(s.params)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer a.kill()
	sending.Go(func() {
		defer a.stdin.Close()                     // That tells the daemon to end.
		_ = protocol.Send(a.stdin, orders, limit) // A broken link shows when reading.
	})
	ended := make(chan error, 1)
	go func() { ended <- protocol.Receive(replies, report, limit) }()
	select {
	case <-ctx.Done():
	case err = <-ended:
		if errors.Is(err, protocol.ErrSilent) {
			lost(fmt.Errorf("lost %s: no heartbeat for %v (%s)", h.Name, limit, heartbeatLimit.Name()))
			a.kill()
		} else {
			lost(fmt.Errorf("lost the daemon on %s: %w", h.Name, a.explain(err, causeWait/2)))
		}
	}
	a.await(lastWait)
}

// start returns once the daemon has greeted.
func (s *starter) start(ctx context.Context, h Host) (*agent, *bufio.Reader, error) {
	argv := slices.Concat(s.argv, []string{DaemonFlag, h.Name, heartbeatLimit.In(s.params).String()})
	cmd, err := s.method.Module.Command(h, argv)
	if err != nil {
		return nil, nil, err
	}
	plm.Framework.Logf(s.params, 10, "starting %q", cmd.Args)
	a, err := startAgent(cmd)
	if err != nil {
		return nil, nil, s.advise(err, errors.Is(err, os.ErrNotExist))
	}
	replies := bufio.NewReaderSize(a.stdout, 64<<10)
	greeted := make(chan error, 1)
	go func() { _, _ = a.stdin.Write(s.binary) }() // If it fails, no greeting comes.
	go func() { greeted <- protocol.AwaitGreeting(replies) }()
	limit := startLimit.In(s.params)
	select {
	case err = <-greeted:
		if err == nil {
			return a, replies, nil
		}
		err = a.explain(err, lastWait)
		err = s.advise(err, a.status() == StatusNotFound)
	case <-time.After(limit):
		err = a.explain(fmt.Errorf("no answer within %v (%s)", limit, startLimit.Name()), 0)
	case <-ctx.Done():
		err = ctx.Err()
	}
	// A daemon or a preload that is under way cleans up when its input ends.
	a.stdin.Close()
	a.await(lastWait / 10)
	a.kill()
	return nil, nil, err
}

func (s *starter) advise(err error, missing bool) error {
	if missing && s.binary == nil {
		return fmt.Errorf("%w; name its folder there with --prefix, or use --preload-binary", err)
	}
	return err
}

func streamEnded(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
