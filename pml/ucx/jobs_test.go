//go:build cgo && linux

package ucx_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const forced = "OMPI_MCA_pml=ucx"

// runJob starts some ranks through env, to which it gives variables and then perhaps a wrapper.
func runJob(t *testing.T, program string, ranks int, env ...string) testjob.Result {
	t.Helper()
	return testjob.Mpirun(t, slices.Concat([]string{"--oversubscribe", "-np", strconv.Itoa(ranks), "env"}, env, []string{testjob.Program(t, program)})...)
}

// quiet returns the output of a job that must have succeeded without a warning.
func quiet(t *testing.T, r testjob.Result) string {
	t.Helper()
	require.Empty(t, r.OK().Stderr)
	return r.Stdout
}

func onEachTransport(t *testing.T, body func(*testing.T)) {
	for _, transports := range testenv.OneOf(t, "sm", "tcp") {
		t.Run(transports, func(t *testing.T) {
			testenv.UseUCX(t, transports)
			body(t)
		})
	}
}

func TestJobRuns(t *testing.T) {
	onEachTransport(t, func(t *testing.T) {
		require.Contains(t, quiet(t, runJob(t, "ring", 4, forced)), "/libucp.so")
	})
}

func TestSelection(t *testing.T) {
	testenv.UseUCX(t, "sm,tcp,self")
	if adapters, _ := os.ReadDir("/sys/class/infiniband"); len(adapters) == 0 {
		assert.Empty(t, quiet(t, runJob(t, "ring", 1)), "an ordinary job loads UCX")
		assert.Empty(t, quiet(t, runJob(t, "ring", 1, "OMPI_MCA_pml=ucx,ob1")), "a preference loads UCX")
	}
	anywhere := []string{"OMPI_MCA_pml_base_verbose=10", "OMPI_MCA_pml_ucx_verbose=1", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any"}
	for setting, logged := range map[string][]string{
		"OMPI_MCA_pml=":                {"using ucx", "libucp.so.0, with [", "tcp/lo"},
		"OMPI_MCA_pml_ucx_priority=10": {"using ob1"},
		"OMPI_MCA_pml_ucx_tls=rc_mlx5": {"using ob1", "matches pml_ucx_tls = rc_mlx5"},
		"UCX_TLS=bogus":                {"using ob1", "UCX_TLS=bogus"},
	} {
		runJob(t, "ring", 1, append(anywhere, setting)...).Exits(0, logged...)
	}
}

// copyOfSystem copies the system's UCX, which has no RPATH, to a prefix.
func copyOfSystem(t *testing.T) (prefix string) {
	system := testenv.UseUCX(t, "sm,self")
	prefix, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(prefix, "lib/ucx"), 0o700))
	modules, err := fs.Glob(os.DirFS(system), "ucx/*.so.0")
	require.NoError(t, err)
	for _, name := range append(modules, "libucp.so.0", "libuct.so.0", "libucs.so.0", "libucm.so.0") {
		data, err := os.ReadFile(filepath.Join(system, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(prefix, "lib", name), data, 0o600))
	}
	return prefix
}

func requireAllFrom(t *testing.T, prefix string) {
	libraries := quiet(t, runJob(t, "ring", 2, forced, "OMPI_MCA_pml_ucx_prefix="+prefix))
	for _, name := range []string{"libucp.so", "libuct.so", "libucs.so", "libucm.so", "libuct_cma.so"} {
		require.Contains(t, libraries, name)
	}
	for library := range strings.Lines(libraries) {
		assert.True(t, strings.HasPrefix(library, prefix+"/"), "%s is not under %s", library, prefix)
	}
}

func TestCopyInAnotherPrefix(t *testing.T) { requireAllFrom(t, copyOfSystem(t)) }

func TestOtherVersion(t *testing.T) {
	prefix, err := filepath.EvalSymlinks(testenv.OtherUCX(t))
	require.NoError(t, err)
	onEachTransport(t, func(t *testing.T) { requireAllFrom(t, prefix) })

	// A process has only one UCX.
	t.Setenv("STARLING_TEST_FULL", "1")
	output, err := exec.Command(os.Args[0], "-test.v", "-test.run=^TestContract$", "-ucx-prefix="+prefix).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: TestContract/tcp/Close")
}

func TestMixedVersionsAreRefused(t *testing.T) {
	testenv.UseUCX(t, "sm,self")
	other, ring := "OMPI_MCA_pml_ucx_prefix="+testenv.OtherUCX(t), testjob.Program(t, "ring")
	o := testjob.Mpirun(t, "--oversubscribe", "-np", "1", "env", forced, ring, ":", "-np", "1", "env", forced, other, ring).Exits(1)
	require.Regexp(t, `^[^\n]*has UCX 1\.\d+\.\d+, and this rank has 1\.\d+\.\d+ [^\n]*same version[^\n]*\n$`, o.Stderr)
}

func TestForcedWhereItCannotRun(t *testing.T) {
	empty, damaged, impostor, partial := t.TempDir(), t.TempDir(), t.TempDir(), copyOfSystem(t)
	require.NoError(t, os.WriteFile(filepath.Join(damaged, "libucp.so.0"), []byte("not a library"), 0o600))
	require.NoError(t, os.Symlink(filepath.Join(testenv.UseUCX(t, "sm,self"), "libuct.so.0"), filepath.Join(impostor, "libucp.so.0")))
	require.NoError(t, os.Remove(filepath.Join(partial, "lib/libuct.so.0")))

	for _, tc := range []struct{ name, setting, cause string }{
		{"no library", "LD_LIBRARY_PATH=" + damaged, "cannot load UCX: " + damaged + "/libucp.so.0: "},
		{"empty prefix", "OMPI_MCA_pml_ucx_prefix=" + empty, "pml_ucx_prefix is " + empty + ", but there is no libucp.so.0"},
		{"damaged prefix", "OMPI_MCA_pml_ucx_prefix=" + damaged, "cannot load UCX: " + damaged + "/libucp.so.0: "},
		{"another library", "OMPI_MCA_pml_ucx_prefix=" + impostor, "has no ucp_get_version"},
		{"partial prefix", "OMPI_MCA_pml_ucx_prefix=" + partial, "would be mixed with"},
		{"unknown transport", "UCX_TLS=bogus", "cannot start with UCX_TLS=bogus"},
		{"useless transport", "UCX_TLS=self", "cannot reach this rank itself with UCX_TLS=self"},
		{"missing device", "UCX_NET_DEVICES=absent_0:1", "names absent_0:1, and this host has no such device"},
		{"bad setting", "UCX_RNDV_THRESH=soon", "RNDV_THRESH"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := runJob(t, "ring", 3, forced, tc.setting).Exits(1)
			require.Empty(t, o.Stdout)
			require.Equal(t, 1, strings.Count(o.Stderr, tc.cause), o.Stderr)
			require.NotContains(t, o.Stderr, "UCX  ", "UCX has printed a message of its own")
		})
	}
}

func TestStaticProgramsSayWhy(t *testing.T) {
	testenv.NeedLong(t, "it builds the library twice more")
	testenv.UseUCX(t, "sm,self")
	for cause, build := range map[string][]string{
		"built without cgo": {"CGO_ENABLED=0", "go", "build"},
		"linked statically": {"go", "build", "-ldflags=-extldflags=-static"},
	} {
		program := filepath.Join(t.TempDir(), "join")
		output, err := exec.Command("env", append(build, "-o", program, "./testdata/join")...).CombinedOutput()
		require.NoError(t, err, "%s", output)

		output, err = exec.Command("env", forced, program).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), cause)
		output, err = exec.Command("env", "OMPI_MCA_pml=", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", program).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

func TestWarningIsShownOnce(t *testing.T) {
	testenv.UseUCX(t, "bogus,sm")
	o := runJob(t, "ring", 3, forced).OK()
	require.Equal(t, 1, strings.Count(o.Stderr, "'bogus'"), o.Stderr)
}

func TestSignalsStayWithGo(t *testing.T) {
	testenv.UseUCX(t, "sm")
	output := quiet(t, runJob(t, "signals", 1, forced))
	require.Contains(t, output, "notified: hangup")
	require.Contains(t, output, "recovered: runtime error: invalid memory address")
}

func TestIdleRankSleeps(t *testing.T) {
	onEachTransport(t, func(t *testing.T) { quiet(t, runJob(t, "idle", 2, forced)) })
}

func TestMessagesForFreedCommunicatorAreDropped(t *testing.T) {
	onEachTransport(t, func(t *testing.T) {
		o := runJob(t, "stale", 2, forced, "OMPI_MCA_pml_ucx_verbose=2").OK()
		require.NotContains(t, o.Stderr, "closing:", "UCX found something left over")
	})
}

func TestDeadRankEndsTheJob(t *testing.T) {
	onEachTransport(t, func(t *testing.T) {
		runJob(t, "die", 3, forced).Exits(128+9, "rank 1")
	})
}

func TestMessagesAllocateNothing(t *testing.T) {
	testenv.UseUCX(t, "sm")
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for _, size := range []int{8, 4096, 1 << 20} {
			dst, src := make([]byte, size), make([]byte, size)
			strided := datatype.View(src, 0, 1, datatype.Vector(size/8, 4, 8, datatype.Of[byte]()))
			for _, sent := range []mpi.Buffer{mpi.Slice(src), strided} {
				assert.Zero(t, testing.AllocsPerRun(50, func() {
					if _, err := world.Sendrecv(mpi.Slice(dst), 0, 0, sent, 0, 0); err != nil {
						t.Error(err)
					}
				}), "%d bytes", sent.Size())
			}
		}
	}, mpi.WithParam("pml", "ucx"))
}
