package output

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/launcher/spool"
)

const (
	// lineTimeout is how long others wait, in all, for a source to finish its line on a terminal. Then the
	// line is broken, and continues on a new one. Elsewhere only the launcher's own messages do that.
	lineTimeout = time.Second
	// bufferSize divides the size of the buffers that programs usually write through.
	bufferSize = 4096
	// maxHeld is how much of a source's output waits in memory.
	maxHeld = 256 << 10
)

type piece struct {
	source protocol.Source
	data   []byte
}

// A printer writes to one place. Once a source's unfinished line has been written, the others wait until it
// finishes the line.
//
// On a terminal an unfinished line shows at once. In a pipe or a file it cannot be broken, so it is held back
// unless it is very long or may be a prompt. Sources that wait are not slowed down, since the one with the
// unfinished line may be waiting for them: their output is spooled.
type printer struct {
	Config
	w        io.Writer
	files    *files
	inbox    *protocol.Queue[piece]
	shared   atomic.Bool // More than one rank writes here.
	terminal bool
	spool    spool.Spool

	sources map[protocol.Source]*backlog
	waiting []*backlog    // These sources wait to print, in order.
	open    *backlog      // This source's line is unfinished on w.
	waited  time.Duration // The others have waited this long for open.
	text    []byte        // It is on its way to w.
}

type backlog struct {
	source  protocol.Source
	spooled []spool.Extent // It comes before data.
	data    []byte
	ended   bool
	queued  bool
	// cut means that the data ends where a full buffer did, not where the program paused. Such a
	// tail is no prompt, and the rest of its line may be long in coming.
	cut bool
}

func newPrinter(w io.Writer, config Config, files *files) *printer {
	p := &printer{Config: config, w: w, files: files, inbox: protocol.NewQueue[piece](), sources: map[protocol.Source]*backlog{}}
	if file, ok := w.(interface{ Stat() (fs.FileInfo, error) }); ok {
		info, err := file.Stat()
		p.terminal = err == nil && info.Mode()&fs.ModeCharDevice != 0
	}
	return p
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
	for _, source := range slices.Sorted(maps.Keys(p.sources)) {
		if b := p.sources[source]; len(b.data) > 0 {
			p.serve(b) // A last line that has no end goes where it runs into no whole one.
		}
	}
	p.print()
}

// await waits for more output, or for the waiting sources' lineTimeout.
func (p *printer) await() {
	if !slices.ContainsFunc(p.waiting, p.mayBreakLine) {
		<-p.inbox.Ready()
		return
	}
	start := time.Now()
	select {
	case <-p.inbox.Ready():
	case <-time.After(lineTimeout - p.waited):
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
	if b.source != launcher {
		p.Shown(b.source, len(next.data))
	}
}

func (p *printer) mayBreakLine(b *backlog) bool { return p.terminal || b.source == launcher }

// enqueue adds a source to the waiting ones if it has something that is not to be held back.
func (p *printer) enqueue(b *backlog) {
	switch {
	case b.queued, len(b.data) == 0 && len(b.spooled) == 0:
	case p.terminal, p.open == b, !p.shared.Load(), len(b.data) > maxHeld, bytes.IndexByte(b.data, '\n') >= 0,
		b.ended && p.files.labels.prefix(b.source) != "", !b.ended && p.Prompts != nil && p.Prompts(b.source.Rank()):
		b.queued, p.waiting = true, append(p.waiting, b)
	}
}

// print writes all that may be written now.
func (p *printer) print() {
	for len(p.waiting) > 0 {
		turn := 0
		if p.open != nil && p.open.queued {
			turn = slices.Index(p.waiting, p.open)
		} else if p.open != nil && !p.open.ended {
			if turn = slices.IndexFunc(p.waiting, p.mayBreakLine); turn < 0 || p.waited < lineTimeout {
				break
			}
		}
		b := p.waiting[turn]
		b.queued, p.waiting = false, slices.Delete(p.waiting, turn, turn+1)
		p.serve(b)
	}
	p.flush()
	for _, b := range p.waiting {
		if len(b.data) > maxHeld {
			extent, err := p.spool.Put(b.data)
			if b.data = nil; err != nil {
				p.Broken(fmt.Errorf("cannot keep it while a rank finishes a line: %w", err))
			} else {
				b.spooled = append(b.spooled, extent)
			}
		}
	}
}

func (p *printer) flush() {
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
	if p.open != nil && p.open != b {
		if p.mayBreakLine(b) || p.files.labels.prefix(b.source) != "" {
			p.text = append(p.text, '\n')
		}
		p.open = nil
	}
	if p.open == nil {
		p.waited = 0
	}
	for _, extent := range b.spooled {
		if data, err := extent.Read(); err != nil {
			p.Broken(err)
		} else {
			p.add(b, data)
			p.flush()
		}
	}
	count := bytes.LastIndexByte(b.data, '\n') + 1
	if count == 0 && (p.open == b || b.spooled == nil) {
		count = len(b.data)
	}
	p.add(b, b.data[:count])
	b.spooled, b.data = nil, b.data[:copy(b.data, b.data[count:])]
	if !b.cut {
		p.enqueue(b)
	}
}

func (p *printer) add(b *backlog, data []byte) {
	prefix := p.files.labels.prefix(b.source)
	for line := range bytes.Lines(data) {
		if p.open == nil {
			p.text = append(p.text, prefix...)
		}
		p.text, p.open = append(p.text, line...), nil
		if line[len(line)-1] != '\n' {
			p.open = b
		}
	}
}
