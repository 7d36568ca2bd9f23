package output

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// terminal takes both stdout and stderr.
type terminal struct {
	*Sink
	mu    sync.Mutex
	text  strings.Builder
	shown int
}

func newTerminal(config Config) *terminal {
	return newPlace(config, func(s *screen) io.Writer { return device{s} })
}

func newPipe(config Config) *terminal {
	return newPlace(config, func(s *screen) io.Writer { return s })
}

type device struct{ *screen }

func (device) Stat() (fs.FileInfo, error) { return os.Stat(os.DevNull) }

func newPlace(config Config, kind func(*screen) io.Writer) *terminal {
	term := &terminal{}
	config.Stdout, config.Stderr = kind((*screen)(term)), kind((*screen)(term))
	config.Shown = func(_ protocol.Source, n int) { term.shown += n }
	term.Sink = New(config)
	_ = term.Expect(2)
	return term
}

type screen terminal

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// after writes for a rank and returns what the terminal then shows.
func (term *terminal) after(rank int, text string) string {
	term.Write(protocol.SourceOf(rank, false), []byte(text))
	return term.contents()
}

func (term *terminal) contents() string {
	synctest.Wait()
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.text.String()
}

func TestUnfinishedLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newTerminal(Config{})
		require.Equal(t, "a", term.after(0, "a"))
		require.Equal(t, "a", term.after(1, "x\n"))
		require.Equal(t, "ab\nx\nc", term.after(0, "b\nc"))
		term.after(1, "y\n")
		for range 2 { // progress dots do not hold up the others for ever
			time.Sleep(lineTimeout * 2 / 5)
			term.after(0, ".")
		}
		time.Sleep(lineTimeout * 2 / 5)
		require.Equal(t, "ab\nx\nc..\ny\n", term.contents())
		term.after(0, "end")
		<-term.Close("bye")
		require.Equal(t, "ab\nx\nc..\ny\nend\nbye\n", term.contents())
	})
}

func TestLineThatABufferCutWaitsForItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, lines := newTerminal(Config{}), strings.Repeat("a\n", bufferSize/2-1)
		term.after(0, lines+"cu")
		term.after(1, "x\n")
		time.Sleep(time.Minute)
		require.Equal(t, lines+"x\ncut\n", term.after(0, "t\n"))
		<-term.Close("")
	})
}

func TestPrefixes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newTerminal(Config{Format: Format{Tag: true, Timestamp: true}})
		term.after(1, "a")
		term.after(1, "b\n\n")
		term.Write(protocol.SourceOf(0, true), []byte("c\n"))
		term.Say("note")
		<-term.Close("")
		want := fmt.Sprintf("[%s][1,1]<stdout>:ab\n[%[1]s][1,1]<stdout>:\n[%[1]s][1,0]<stderr>:c\nnote\n", time.Now().Format(time.ANSIC))
		require.Equal(t, want, term.contents())
	})
}

func TestLinesSurviveAnyInterleaving(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rapid.SyncTest(r, func(r *rapid.T) {
			term, total := newTerminal(Config{Format: Format{Tag: true}}), 0
			want, got := map[string]string{}, map[string]string{}
			write := func(rank int, text string) {
				term.after(rank, text)
				want[fmt.Sprintf("[1,%d]<stdout>", rank)] += text
				total += len(text)
			}
			for range rapid.IntRange(0, 30).Draw(r, "writes") {
				write(rapid.IntRange(0, 2).Draw(r, "rank"), rapid.StringMatching(`[ab\n]{1,5}`).Draw(r, "text"))
			}
			for rank := range 3 {
				write(rank, "\n")
			}
			<-term.Close("")
			for line := range strings.Lines(term.contents()) {
				tag, text, _ := strings.Cut(line, ":")
				got[tag] += text
			}
			require.Equal(r, want, got)
			require.Equal(r, total, term.shown)
		})
	})
}

func TestPipeGetsWholeLinesAndNoByteMore(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		rapid.SyncTest(r, func(r *rapid.T) {
			pipe := newPipe(Config{Prompts: func(rank int) bool { return rank == 0 }})
			var written [3]strings.Builder
			write := func(rank int, text string) {
				pipe.Write(protocol.SourceOf(rank, false), []byte(text))
				written[rank].WriteString(text)
				time.Sleep(2 * lineTimeout)
			}
			for range rapid.IntRange(0, 20).Draw(r, "writes") {
				rank := rapid.IntRange(0, 2).Draw(r, "rank")
				length := rapid.SampledFrom([]int{1, 2, 3, bufferSize - 2, maxHeld/2 + 1}).Draw(r, "length")
				write(rank, strings.Repeat(fmt.Sprint(rank), length)+rapid.SampledFrom([]string{"", "", "\n", "\n."}).Draw(r, "end"))
			}
			var want []string
			for rank := range written {
				write(rank, "\n")
				want = slices.AppendSeq(want, strings.Lines(written[rank].String()))
			}
			<-pipe.Close("")
			slices.Sort(want)
			require.True(r, slices.Equal(want, slices.Sorted(strings.Lines(pipe.contents()))))
		})
	})
}

func TestUnfinishedLinesInAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe := newPipe(Config{})
		pipe.after(0, "a")
		pipe.after(0, "") // its end
		require.Equal(t, "x\n", pipe.after(1, "x\ny"), "a whole line waits for no other")
		<-pipe.Close("")
		require.Equal(t, "x\nay", pipe.contents())
	})
}

func TestOutputBehindAPromptIsNeitherHeldUpNorInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe, lines := newPipe(Config{Prompts: func(int) bool { return true }}), strings.Repeat("123456\n", 5000)
		pipe.after(0, "name? ")
		for range 100 {
			require.Equal(t, "name? ", pipe.after(1, lines))
			require.LessOrEqual(t, len(pipe.stdout.sources[protocol.SourceOf(1, false)].data), maxHeld)
		}
		require.Equal(t, len("name? ")+100*len(lines), pipe.shown)
		require.True(t, pipe.after(0, "Ada\n") == "name? Ada\n"+strings.Repeat(lines, 100))
		<-pipe.Close("")
	})
}

func TestRanksInFileNamesArePadded(t *testing.T) {
	source := protocol.SourceOf(7, true)
	require.Equal(t, "d/1/rank.7/stderr", Format{Dir: "d"}.path(source, 9))
	require.Equal(t, "d/rank.07/stderr", Format{Dir: "d", NoJobID: true}.path(source, 10))
	require.Regexp(t, `^f\.prterun-.+-\d+@1\.007\.err$`, Format{File: "f"}.path(source, 100))
}

func TestRawOutputComesInItsOrder(t *testing.T) {
	var text strings.Builder
	sink := New(Config{Stdout: &text, Stderr: &text, Format: Format{Raw: true}, Shown: func(protocol.Source, int) {}})
	require.NoError(t, sink.Expect(2))
	for i, data := range []string{"a", "b\n", "c\n"} {
		sink.Write(protocol.SourceOf(i%2, false), []byte(data))
	}
	<-sink.Close("")
	require.Equal(t, "ab\nc\n", text.String())
}
