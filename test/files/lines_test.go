package files

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func linesOf(f *mpiio.File) (lines []string, err error) {
	for line, err := range f.Lines() {
		if err != nil {
			return nil, err
		}
		lines = append(lines, string(line))
		_ = append(line, "this must not spoil the next"...)
	}
	return lines, nil
}

func requireLines(t *testing.T, world *mpi.Comm, f *mpiio.File, want []string) {
	mine, err := linesOf(f)
	require.NoError(t, err)
	all, err := mpigob.Allgather(world, mine)
	require.NoError(t, err)
	require.True(t, slices.Equal(want, slices.Concat(all...)), "want %.50q, got %.50q", want, all)
}

func TestLines(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	texts := [][]string{{}, {""}, {"a"}, {"", "", "a\rb", "é\x00"}, {"a", strings.Repeat("b", 700_000), "", strings.Repeat("c", 256<<10-1)}, {strings.Repeat("d", 256<<10)}}
	for range 10 {
		lines := make([]string, random.IntN(12))
		for i := range lines {
			lines[i] = "0123456"[:random.IntN(8)]
		}
		texts = append(texts, lines)
	}
	var names []string
	var wants [][]string
	for _, lines := range texts {
		for form := range 8 {
			text, end := []string{"", "\ufeff"}[form&1], []string{"\n", "\r\n"}[form>>1&1]
			for i, line := range lines {
				if text += line; form < 4 || i < len(lines)-1 || line == "" {
					text += end
				}
			}
			names, wants = append(names, fileOf(t, []byte(text))), append(wants, lines)
		}
	}
	for _, ranks := range testenv.First(1, 5, 1, 2) {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			for i, name := range names {
				f, err := mpiio.Open(world, name)
				require.NoError(t, err)
				requireLines(t, world, f, wants[i])
				require.NoError(t, f.Close())
			}
		}, mpi.WithParam("mpi_check", "0"))
	}
}

func TestLinesOfAFileThatHasGrown(t *testing.T) {
	name := fileOf(t, []byte("0\n1\n2\n"))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		reader, writer := open(t, world, name, os.O_RDONLY), open(t, world, name, os.O_RDWR)
		require.NoError(t, writer.Append(mpi.Slice([]byte{'a' + byte(world.Rank()), '\n'})))
		for _, f := range []*mpiio.File{reader, writer} {
			requireLines(t, world, f, []string{"0", "1", "2", "a", "b", "c"})
			for range f.Lines() {
				break
			}
		}
	})
}

func TestLinesNamesWhatIsNotText(t *testing.T) {
	for text, why := range map[string]string{
		"\x1f\x8b\x08\x00": "gzip", "\xff\xfea\x00\n\x00": "UTF-16", "\xfe\xff\x00a\x00\n": "UTF-16", "a\x00\n\x00": "UTF-16",
		"\x00a\x00\n": "UTF-16", "\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32", "a\rb\r": "CR alone", "\x28\xb5\x2f\xfd": "zstd",
		"BZh91AY&SY": "bzip2",
	} {
		name := fileOf(t, []byte(text))
		mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
			requireError(t, errorOf(linesOf(open(t, world, name, os.O_RDONLY))), mpi.ErrArg, name, why)
		})
	}
}
