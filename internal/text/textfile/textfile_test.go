package textfile

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestReadGivesTheSameTextHoweverItWasSaved(t *testing.T) {
	const want = "node1 slots=2\n\n# café 🐦\nnode2"
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	for name, saved := range map[string]string{
		"clean":             want,
		"CRLF":              crlf,
		"CR":                strings.ReplaceAll(want, "\n", "\r"),
		"mark":              "\ufeff" + want,
		"concatenated":      strings.ReplaceAll(want, "node", "\ufeffnode"),
		"pasted from a web": strings.ReplaceAll(want, " ", "\u00a0"),
		"UTF-16LE":          inUTF16(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":          inUTF16(binary.BigEndian, "\ufeff"+crlf),
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		got, err := Read(path)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestLatin1InACommentIsHarmless(t *testing.T) {
	got, err := decode([]byte("# caf\xe9\nnode"))
	require.NoError(t, err)
	require.Equal(t, "# caf\ufffd\nnode", got)
}

func TestHalfACharacterIsNotDropped(t *testing.T) {
	got, err := decode([]byte("\xff\xfen\x001"))
	require.NoError(t, err)
	require.Equal(t, "n\ufffd", got)
}

func TestReadRefusesWhatIsNotText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	_, err := Read(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Read(filepath.Dir(path))
	require.ErrorContains(t, err, filepath.Dir(path))

	const unmarked = "line 1 holds a NUL byte, so this is not text, or is UTF-16 without a byte-order mark; save the file as UTF-8"
	for data, want := range map[string]string{
		"a\nb\x00":                              "line 2 holds a NUL",
		inUTF16(binary.LittleEndian, "node1\n"): unmarked,
		inUTF16(binary.BigEndian, "node1\n"):    unmarked,
	} {
		require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
		_, err = Read(path)
		require.ErrorContains(t, err, path+": "+want)
	}
	require.NoError(t, os.Truncate(path, maxSize+1))
	_, err = Read(path)
	require.ErrorContains(t, err, "limit of 64 MiB")
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a\r\nb\r", "\xff\xfea\x00", "\xfe\xff\xd8\x00", "\xef\xbb\xbf\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := decode(data)
		if err != nil {
			return
		}
		require.True(t, utf8.ValidString(text))
		require.False(t, strings.ContainsAny(text, "\r\x00\ufeff"))
		again, err := decode([]byte(text))
		require.NoError(t, err)
		require.Equal(t, text, again)
	})
}
