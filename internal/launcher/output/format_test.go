package output

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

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
