package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/version"
)

// ErrSilent means that the other end has missed its heartbeats.
var ErrSilent = errors.New("no heartbeat")

const (
	marker   = "\x00starling daemon "
	maxNoise = 1 << 20
	// The link counts as cut after this many beats without a byte. Counting beats, not time, keeps
	// a job alive that was suspended as a whole.
	beatsPerLimit = 5
)

// Greet starts a daemon's output.
func Greet(w io.Writer) error {
	_, err := io.WriteString(w, marker+version.Number+"\n")
	return err
}

// AwaitGreeting skips what login scripts print before a daemon's greeting.
func AwaitGreeting(r *bufio.Reader) error {
	for skipped := 0; skipped < maxNoise; {
		line, err := r.ReadSlice(marker[0])
		if skipped += len(line); errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return err
		}
		if next, _ := r.Peek(len(marker) - 1); !bytes.Equal(next, []byte(marker[1:])) {
			continue
		}
		if line, err = r.ReadSlice('\n'); err != nil {
			return err
		}
		if theirs := strings.TrimSpace(string(line[len(marker)-1:])); theirs != version.Number {
			return fmt.Errorf("mpirun there is version %.20q, not %q", theirs, version.Number)
		}
		return nil
	}
	return fmt.Errorf("the login printed more than %d bytes", maxNoise)
}

// Send writes frames until their queue is closed or a write fails. It adds heartbeats, often
// enough for a Receive with the same limit.
func Send(w io.Writer, frames *Queue[frame.Frame], limit time.Duration) error {
	beat := time.NewTicker(limit / beatsPerLimit)
	defer beat.Stop()
	buffered := bufio.NewWriterSize(w, 64<<10)
	var wire []byte
	for open := true; open; {
		batch := []frame.Frame{{Kind: Heartbeat}}
		select {
		case <-frames.Ready():
			batch, open = frames.Take()
		case <-beat.C:
		}
		for _, f := range batch {
			wire = f.Append(wire[:0])
			_, _ = buffered.Write(wire) // Flush has the error.
		}
		if err := buffered.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Receive delivers frames until r ends, or has been silent for about limit. In that case a
// goroutine reads on until the caller closes r.
func Receive(r io.Reader, deliver func(frame.Frame), limit time.Duration) error {
	heard := &listener{r: r}
	ended := make(chan error, 1)
	go func() { ended <- heard.deliverAll(deliver) }()
	beat := time.NewTicker(limit / beatsPerLimit)
	defer beat.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case <-beat.C:
			if !heard.paused.Load() && heard.missed.Add(1) >= beatsPerLimit {
				return ErrSilent
			}
		}
	}
}

// A listener takes any byte for a sign of life, since a long frame can be slow to cross.
type listener struct {
	r      io.Reader
	missed atomic.Int32
	paused atomic.Bool
}

func (l *listener) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.missed.Store(0)
	return n, err
}

func (l *listener) deliverAll(deliver func(frame.Frame)) error {
	for {
		switch f, err := frame.Read(l); {
		case err != nil:
			return err
		case f.Kind == Pause:
			l.paused.Store(f.Num == 1)
		case f.Kind != Heartbeat:
			deliver(f)
		}
	}
}
