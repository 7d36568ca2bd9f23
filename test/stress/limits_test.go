package stress

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// requireStated checks that a row of the manual holds the number that a pattern finds in a message.
func requireStated(t *testing.T, row, pattern, message string) {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(message)
	require.NotNil(t, found, "%s is not in %.2000q", pattern, message)
	if row == "" {
		return
	}
	require.Regexp(t, `(?m)^\| `+row+`[^|]*\|[^|]*\b`+found[1]+`\b`, strings.ReplaceAll(fixture.Read(t, "../../docs/limits.md"), ",", ""))
}

const (
	rulesIn  = "OMPI_MCA_coll_tuned_dynamic_rules_filename="
	paramsIn = "OMPI_MCA_mca_base_param_files="
	slurm    = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST="
)

func TestInputPastALimitIsRefused(t *testing.T) {
	const (
		ranks    = `(?:to|limit is) (\d+)`
		hosts    = `more than (\d+) hosts`
		fileSize = `limit of (\d+ MiB)`
	)
	noise := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		input
		row, says string
	}{
		"-np":               {input{args: "-np 999999999 p"}, "Ranks in a job", ranks},
		"-np overflows":     {input{args: "-np 99999999999999999999 p"}, "Ranks in a job", ranks},
		"-np adds up":       {input{args: "-H a:1048576,b:1048576 p"}, "Ranks in a job", ranks},
		"ppr":               {input{args: "-H n[1-1000] --map-by ppr:1000000:node p"}, "Ranks in a job", ranks},
		"rankfile":          {input{args: "--rankfile f p", files: file("f", "rank 999999999999=a slot=0")}, "Ranks in a job", ranks},
		"slots":             {input{args: "-H a:999999999999 p"}, "Slots", `to (\d+)`},
		"slots add up":      {input{args: "--hostfile f p", files: file("f", "a:1000000\na:1000000")}, "Slots", `than (\d+) slots`},
		"node list":         {input{args: "-H n[1-999999999999] p"}, "Hosts in a job", hosts},
		"node list squared": {input{args: "-H r[1-99999]n[1-99999]c[1-99999]d[1-99999] p"}, "Hosts in a job", hosts},
		"Slurm's nodes":     {input{args: "p", env: slurm + "n[1-999999999999]"}, "Hosts in a job", hosts},
		"Slurm's tasks":     {input{args: "p", env: slurm + "n SLURM_TASKS_PER_NODE=1(x999999999999)"}, "Hosts in a job", `most (\d+) nodes`},
		"mentions":          {input{args: "--hostfile f p", files: file("f", strings.Repeat("n[1-9999]\n", 999))}, "Mentions", `than (\d+) times`},
		"host name":         {input{args: "--hostfile f p", files: file("f", noise)}, "Characters", `than (\d+) characters`},
		"programs":          {input{args: "--app f", files: file("f", strings.Repeat("p\n", 70_000))}, "Programs", `than (\d+) programs`},
		"programs × hosts":  {input{args: "-H n[1-10000] --app f", files: file("f", strings.Repeat("-n 1 p\n", 5000))}, "The hosts that each", `limit is (\d+)`},
		"programs × hostfile": {
			input{args: "--app f", files: map[string]string{"f": strings.Repeat("-n 1 --hostfile h p\n", 5000), "h": "n[1-10000]"}},
			"The hosts that each", `limit is (\d+)`},
		"programs × variables": {
			input{args: "--tune t --app f", files: map[string]string{"f": strings.Repeat("-n 1 -x B=1 p\n", 9000), "t": lines(9000, "-x A%d=1")}},
			"Variables", `than (\d+) variables`},
		"cores":             {input{args: "--cpu-set 0-999999999999 p"}, "CPU", `below (\d+)`},
		"endless hostfile":  {input{args: "--hostfile /dev/zero p"}, "A text file", fileSize},
		"endless rankfile":  {input{args: "--rankfile /dev/zero p"}, "A text file", fileSize},
		"endless app file":  {input{args: "--app /dev/zero"}, "A text file", fileSize},
		"endless tune file": {input{args: "--tune /dev/zero p"}, "A text file", fileSize},
		"endless node file": {input{args: "p", env: "PBS_NODEFILE=/dev/zero"}, "A text file", fileSize},
		"endless params":    {input{env: paramsIn + "/dev/zero"}, "A text file", fileSize},
		"endless rules":     {input{env: rulesIn + "/dev/zero"}, "A text file", fileSize},
		"tuned settings":    {input{args: "--tune f p", files: file("f", lines(5000, "some_parameter_%d = 1"))}, "Bytes of", `limit is (\d+)`},
		"TOML's size":       {input{env: paramsIn + "f.toml", files: file("f.toml", lines(50_000, "a%d = 1"))}, "Bytes in a TOML", `limit of (\d+)`},
		"TOML's nesting":    {input{env: paramsIn + "f.toml", files: file("f.toml", strings.Repeat("a.", 50_000)+"a = 1")}, "Dots", `limit of (\d+)`},
		"rules":             {input{env: rulesIn + "f", files: file("f", strings.Repeat("[[bcast]]\nalgorithm = 1\n", 10_001))}, "Rules", `(10000)`},
		"count of rules":    {input{env: rulesIn + "f", files: file("f", "1 2 1 4 999999999999 0 3 0 0")}, "Rules", `(10000)`},
		"trace":             {input{env: "OMPI_MCA_mpi_trace_limit=999999999999"}, "Calls", `(1073741824)`},

		// A message does not repeat a line of any length.
		"noise in a rankfile": {input{args: "--rankfile f p", files: file("f", noise)}, "", `does not have the form`},
		"noise for slots":     {input{args: "--hostfile f p", files: file("f", "a slots="+noise)}, "", `not a whole number`},
		"noise for an option": {input{args: "--app f", files: file("f", "--"+noise+" p")}, "", `unknown option`},
		"noise for a value":   {input{env: paramsIn + "f", files: file("f", "btl_tcp_eager_limit = "+noise)}, "", `not a whole number`},
		"noise for a rule":    {input{env: rulesIn + "f", files: file("f", "[[bcast]]\nalgorithm = '"+noise+"'")}, "", `line 2`},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.OneIn(t, 5)
			t.Parallel()
			r, _ := c.run(t)
			r.Exits(1)
			require.Less(t, len(r.Stderr), 2000, "%.2000s", r.Stderr)
			requireStated(t, c.row, c.says, r.Stderr)
		})
	}
}

func TestDatatypesPastALimitAreRefused(t *testing.T) {
	deep := datatype.Of[int32]()
	for range 100_000 {
		deep = datatype.Resized(0, 4, deep)
	}
	requireStated(t, "Constructors", `\b(1000)\b`, deep.Err().Error())

	huge := datatype.Contiguous(1<<40, datatype.Contiguous(1<<40, datatype.Of[int32]()))
	require.ErrorIs(t, huge.Err(), datatype.ErrInvalid)
	repeated := datatype.View(make([]int32, 1), 0, 1, datatype.Vector(1<<50, 1, 0, datatype.Of[int32]()))
	require.NoError(t, repeated.Err())
	_, err := datatype.Pack(nil, repeated)
	require.ErrorIs(t, err, datatype.ErrInvalid)
}

func TestTagsPastTheLimitAreRefused(t *testing.T) {
	testfabric.On(t, testfabric.Named("self", "cm", "ucx"), 1, func(t *testing.T, world *mpi.Comm) {
		err := world.Send(mpi.Buffer{}, 0, 1<<40)
		require.ErrorIs(t, err, mpi.ErrTag)
		requireStated(t, "The largest tag", `to (\d+)$`, err.Error())
	})
}
