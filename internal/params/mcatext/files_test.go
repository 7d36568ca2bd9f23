package mcatext

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func parseText(t *testing.T, name, text string) ([]Setting, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ParseFile(path)
}

func requirePairs(t *testing.T, want []string, settings []Setting) {
	t.Helper()
	var got []string
	for _, s := range settings {
		got = append(got, s.Name+"="+s.Value)
	}
	require.Equal(t, want, got)
}

func TestOpenMPIFileForm(t *testing.T) {
	settings, err := parseText(t, "mca-params.conf", "\ufeff# it's a comment\r\n\r\n"+strings.Join([]string{
		"btl=self, tcp",
		"\tBTL_sm_eager_limit\t=\t8k\t# it's small",
		`agent = ssh -o "Name=a # b" # note`,
		"list = A=1;B=x#y",
		"empty = # nothing",
		"owner = 'tis me # note",
		"--mca pml ob1",
		"btl = ^tcp",
	}, "\r\n"))
	require.NoError(t, err)
	requirePairs(t, []string{
		"btl=self, tcp", "btl_sm_eager_limit=8k", `agent=ssh -o "Name=a # b"`, "list=A=1;B=x#y", "empty=", "owner='tis me", "pml=ob1", "btl=^tcp",
	}, settings)
	require.Equal(t, "mca-params.conf:4", filepath.Base(settings[1].Source))
}

func TestTOMLFileForm(t *testing.T) {
	settings, err := parseText(t, "job.TOML", "\ufeff"+strings.ReplaceAll(`pml = "ob1"
mpi.yield_when_idle = true
test = { ratio = 0.25 }
[btl]
components = ["self", "tcp"] # the list
base_verbose = 0x10
[BTL.tcp]
if_include = "eth0,eth1"
ports = [1, 2]
none = []`, "\n", "\r\n"))
	require.NoError(t, err)
	requirePairs(t, []string{
		"pml=ob1", "mpi_yield_when_idle=true", "test_ratio=0.25", "btl=self,tcp", "btl_base_verbose=16",
		"btl_tcp_if_include=eth0,eth1", "btl_tcp_ports=1,2", "btl_tcp_none=",
	}, settings)
}

func TestCommentsDoNotCountAsNesting(t *testing.T) {
	settings, err := parseText(t, "a.toml", strings.Repeat("# It's a note.\n", maxTOMLNesting+1)+"pml = 'ob1' # "+strings.Repeat(".", maxTOMLNesting+1))
	require.NoError(t, err)
	requirePairs(t, []string{"pml=ob1"}, settings)
}

func TestBadFileNamesTheLineAndTheFix(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"a.conf", "pml = ob1\nbtl self", `a.conf:2: "btl self": expected name = value`},
		{"a.conf", "= 1", "a.conf:1: .* expected name = value"},
		{"a.conf", "export OMPI_MCA_btl=tcp", "a.conf:1: .* expected name = value"},
		{"a.conf", "[btl.tcp]", "a.conf:1: .* ends in .toml"},
		{"a.conf", "-x A=1", "a.conf:1: .* --tune"},
		{"a.toml", "\nbtl = self,tcp", "a.toml:2: .* need quotes"},
		{"a.toml", "btl = 'tcp'\n[btl.tcp]\nlinks = 1", `a.toml:2: .* components = "self,tcp" under \[btl\]`},
		{"a.toml", "day = 2020-01-01", "a.toml: day must be a string"},
		{"a.toml", "[[btl]]\nx = 1", "a.toml: btl must be a string"},
		{"a.toml", strings.Repeat("#", maxTOML+1), "over the limit"},
		{"a.toml", strings.Repeat("a.a = {\n", maxTOMLNesting), "a.toml:2001: .* limit of 4000"},
		{"a.toml", "a = ['''\n#'''," + strings.Repeat("{a=", maxTOMLNesting+1), "a.toml:2: .* limit of 4000 .* in a .conf file"},
	} {
		_, err := parseText(t, tc.name, tc.text)
		require.Error(t, err, tc.want)
		require.Regexp(t, tc.want, err.Error())
	}
	_, err := ParseFile(filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{"a = b # c\n", "[btl.tcp]\nlinks = [1, 'x']", "a = {b = {c = 1}}", "-mca a b", "a='", "[[a]]\nb=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(path, text string) ([]Setting, error){parseLines, parseTOML} {
			settings, err := parse("file", text)
			if err != nil {
				require.Regexp(t, "^file:", err.Error())
			}
			for _, s := range settings {
				require.Regexp(t, "^file", s.Source)
				require.Equal(t, strings.ToLower(s.Name), s.Name)
			}
		}
	})
}
