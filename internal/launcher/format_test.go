package launcher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

func TestDetailedTagsInNamedFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "new", "log")
	job := newJob([]string{"localhost", "a"}, script(`echo $$; printf e >&2; echo rr >&2`)...)
	job.Output = launcher.Output{File: name, NoCopy: true, Tag: true, TagStyle: output.DetailedTag}
	require.Equal(t, result{}, run(t, job))
	files := must(filepath.Glob(name + ".prterun-*@1.1.*"))
	require.Len(t, files, 2)
	require.Equal(t, []string{".err", ".out"}, []string{filepath.Ext(files[0]), filepath.Ext(files[1])})
	tag, pid, _ := strings.Cut(strings.TrimSpace(string(must(os.ReadFile(files[1])))), "<stdout>:")
	require.Equal(t, "[1,1][a:"+pid+"]", tag)
	require.Equal(t, tag+"<stderr>:err\n", string(must(os.ReadFile(files[0]))))
}

func TestEditsOfTheEnvironment(t *testing.T) {
	job := newJob([]string{"a"}, script(`echo "$A $B ${C1-unset}"`)...)
	job.Apps[0].Env = []string{"A=2", "C1=1"}
	job.Apps[0].Edits = []protocol.EnvEdit{
		{Name: "A", Before: "1", Separator: ":"}, {Name: "A", After: "3", Separator: ","}, {Name: "B", After: "4", Separator: ":"}, {Name: "C*", Unset: true},
	}
	require.Equal(t, result{stdout: "1:2,3 4 unset\n"}, run(t, job))
}
