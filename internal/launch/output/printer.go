package output

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/launch/stream"
)

const (
	// patience is how long others wait, in all, for a source to finish its line. Then the line is
	// broken, and continues on a new one.
	patience = time.Second
	// bufferSize divides the size of the buffers that programs usually write through.
	bufferSize = 4096
)

type piece struct {
	source stream.Source
	data   []byte
}

// A printer writes to one place. An unfinished line, such as a prompt, shows at once, and its
// source then has the floor until it finishes the line.
type printer struct {
	Config
	w      io.Writer
	files  *files
	inbox  *stream.Queue[piece]
	shared atomic.Bool // by more than one rank

	sources map[stream.Source]*backlog
	line    []*backlog    // sources that wait to print, in order
	open    *backlog      // the source whose line is unfinished on w
	waited  time.Duration // for it
	text    []byte        // on its way to w
}

type backlog struct {
	source stream.Source
	data   []byte
	ended  bool
	queued bool
	// cut means that the data ends where a full buffer did, not where the program paused. Such a
	// tail is no prompt, and the rest of its line may be long in coming.
	cut bool
}

func newPrinter(w io.Writer, config Config, files *files) *printer {
	return &printer{Config: config, w: w, files: files, inbox: stream.NewQueue[piece](), sources: map[stream.Source]*backlog{}}
}

func (p *printer) run() {
	for open := true; open; {
		p.await()
		var pieces []piece
		pieces, open = p.inbox.Take()
		for _, piece := range pieces {
			p.accept(piece)
		}
		p.print()
	}
	for _, source := range slices.Sorted(maps.Keys(p.sources)) {
		p.accept(piece{source: source})
	}
	p.print()
}

// await waits for more output, or for the patience of the sources in line to run out.
func (p *printer) await() {
	if len(p.line) == 0 {
		<-p.inbox.Ready()
		return
	}
	start := time.Now()
	select {
	case <-p.inbox.Ready():
	case <-time.After(patience - p.waited):
	}
	p.waited += time.Since(start)
}

func (p *printer) accept(next piece) {
	if err := p.files.write(next); err != nil {
		p.Broken(err)
	}
	if p.NoCopy && next.source != launcher {
		p.Shown(next.source, len(next.data))
		return
	}
	if p.Raw && !p.Tag && !p.Timestamp && next.source != launcher {
		p.text = append(p.text, next.data...)
		p.Shown(next.source, len(next.data))
		return
	}
	b := p.sources[next.source]
	if b == nil {
		b = &backlog{source: next.source}
		p.sources[next.source] = b
	}
	b.data = append(b.data, next.data...)
	b.ended = len(next.data) == 0
	b.cut = p.shared.Load() && len(next.data)%bufferSize == 0 && bytes.IndexByte(next.data, '\n') >= 0
	p.enqueue(b)
}

func (p *printer) enqueue(b *backlog) {
	if len(b.data) > 0 && !b.queued {
		b.queued, p.line = true, append(p.line, b)
	}
}

// print writes all that may be written now.
func (p *printer) print() {
	for len(p.line) > 0 {
		turn := 0
		if p.open != nil && p.open.queued {
			turn = slices.Index(p.line, p.open)
		} else if p.open != nil && !p.open.ended && p.waited < patience {
			break
		}
		b := p.line[turn]
		b.queued, p.line = false, slices.Delete(p.line, turn, turn+1)
		p.serve(b)
	}
	if len(p.text) == 0 {
		return
	}
	if _, err := p.w.Write(p.text); err != nil {
		p.w = io.Discard
		p.Broken(err)
	}
	p.text = p.text[:0]
}

// serve prints a source's whole lines or, if it has none, its unfinished one.
func (p *printer) serve(b *backlog) {
	count := bytes.LastIndexByte(b.data, '\n') + 1
	if count == 0 {
		count = len(b.data)
	}
	if p.open != nil && p.open != b {
		p.text, p.open = append(p.text, '\n'), nil
	}
	if p.open == nil {
		p.waited = 0
	}
	prefix := p.files.labels.prefix(b.source)
	for line := range bytes.Lines(b.data[:count]) {
		if p.open == nil {
			p.text = append(p.text, prefix...)
		}
		p.text, p.open = append(p.text, line...), nil
		if line[len(line)-1] != '\n' {
			p.open = b
		}
	}
	b.data = b.data[:copy(b.data, b.data[count:])]
	if !b.cut {
		p.enqueue(b)
	}
	if b.source != launcher {
		p.Shown(b.source, count)
	}
}
