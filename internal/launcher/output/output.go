// Package output shows what the ranks write, so that lines of different ranks never mix.
package output

import (
	"io"
	"os"
	"reflect"
	"sync"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A Config says where output goes and how it looks.
type Config struct {
	Stdout, Stderr io.Writer
	Format

	// These are called from other goroutines, and must not block.
	Prompts func(rank int) bool // It reports whether somebody may be waiting to answer the rank. It may be nil.
	Shown   func(source protocol.Source, bytes int)
	Broken  func(err error) // A write has failed; later ones to that place are dropped.
}

// A Sink takes the output of a job. Its methods do not block.
type Sink struct {
	stdout, stderr *printer // They are one printer if they lead to one place.
	files          *files
	printing       sync.WaitGroup
}

// launcher is the source of mpirun's own messages.
const launcher protocol.Source = -1

// New returns a sink, which runs until Close.
func New(config Config) *Sink {
	s := &Sink{files: &files{labels: &labeller{Format: config.Format}}}
	s.stdout = newPrinter(config.Stdout, config, s.files)
	s.stderr = s.stdout
	s.printing.Go(s.stdout.run)
	if !samePlace(config.Stdout, config.Stderr) {
		s.stderr = newPrinter(config.Stderr, config, s.files)
		s.printing.Go(s.stderr.run)
	}
	return s
}

func samePlace(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return reflect.ValueOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Merged reports whether stdout and stderr lead to one place, such as a terminal.
func (s *Sink) Merged() bool { return s.stdout == s.stderr }

// Expect prepares for the output of some ranks, and creates their files. It comes before the first Write.
func (s *Sink) Expect(ranks int) error {
	s.stdout.shared.Store(ranks > 1)
	s.stderr.shared.Store(ranks > 1)
	return s.files.create(ranks)
}

// Write takes some of a source's output, and keeps data. Empty data ends the source.
func (s *Sink) Write(source protocol.Source, data []byte) {
	if source.Stderr() {
		s.stderr.inbox.Put(piece{source, data})
	} else {
		s.stdout.inbox.Put(piece{source, data})
	}
}

// Say shows the launcher's own text on stderr, on lines of its own.
func (s *Sink) Say(text string) { s.stderr.inbox.Put(piece{launcher, []byte(text + "\n")}) }

// Close ends all sources and shows finalText, if any, after them. The channel is closed when all
// is written, which is never if nobody reads it.
func (s *Sink) Close(finalText string) <-chan struct{} {
	s.stdout.inbox.Close()
	s.stderr.inbox.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.printing.Wait()
		if err := s.files.close(); err != nil {
			s.stderr.Broken(err)
		}
		if finalText != "" {
			s.stderr.accept(piece{launcher, []byte(finalText + "\n")})
			s.stderr.print()
		}
	}()
	return done
}
