package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func writeNothing(*mpiio.File) error { return nil }

func TestBadNames(t *testing.T) {
	name, pipe := fileOf(t, []byte("old")), filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	missing := filepath.Join(name+"s", "data")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		requireError(t, errorOf(mpiio.Open(world, missing)), fs.ErrNotExist, "Open: open "+missing, "(on rank 0, host ")
		requireError(t, errorOf(mpiio.Create(world, missing)), syscall.ENOENT)
		requireError(t, mpiio.WriteFile(world, missing, writeNothing), fs.ErrNotExist, "WriteFile: open "+missing+":")
		requireError(t, mpiio.WriteFile(world, "", writeNothing), fs.ErrNotExist)
		requireError(t, errorOf(mpiio.OpenFile(world, name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)), fs.ErrExist)
		for other, class := range []error{syscall.EISDIR, mpi.ErrArg} {
			path := []string{filepath.Dir(name), pipe}[other]
			requireError(t, errorOf(mpiio.Open(world, path)), class, "not a regular file")
			requireError(t, mpiio.WriteFile(world, path, writeNothing), class, "not a regular file")
		}
		own := name + string(rune('a'+world.Rank()))
		requireError(t, errorOf(mpiio.Create(world, own)), mpi.ErrMismatch, "dataa", "datab")
		requireError(t, mpiio.WriteFile(world, own, writeNothing), mpi.ErrMismatch, "dataa", "datab")
		requireAlone(t, name, "old")
	})
}

func TestBadArguments(t *testing.T) {
	name := fileOf(t, []byte("old"))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		f, good := open(t, world, name, os.O_RDWR), mpi.Slice([]int32{1, 2})
		for _, bad := range []struct {
			buffer mpi.Buffer
			offset int64
			layout *datatype.Type
			class  error
			why    string
		}{
			{mpi.Slice([]string{"a"}), 0, nil, mpi.ErrBuffer, "holds pointers"},
			{good, -1, nil, mpi.ErrArg, "offset -1"},
			{good, 1<<63 - 1, nil, mpi.ErrArg, "not from 0 to 2^60"},
			{good, 0, datatype.Contiguous(-1, int32s), mpi.ErrBuffer, "layout: "},
			{good, 0, datatype.Contiguous(0, int32s), mpi.ErrBuffer, "no room"},
			{good, 0, datatype.Resized(0, -4, int32s), mpi.ErrArg, "before the start"},
			{good, 0, datatype.Resized(0, 1<<60, int32s), mpi.ErrBuffer, "overflows"},
		} {
			requireError(t, f.WriteView(bad.buffer, bad.offset, bad.layout), bad.class, bad.why)
			requireError(t, errorOf(f.ReadView(bad.buffer, bad.offset, bad.layout)), bad.class, bad.why)
			if world.Rank() != 1 {
				bad.buffer, bad.offset, bad.layout = good, 0, nil
			}
			requireError(t, f.WriteViewAll(bad.buffer, bad.offset, bad.layout), bad.class, bad.why, "on rank 1")
			requireError(t, errorOf(f.ReadViewAll(bad.buffer, bad.offset, bad.layout)), bad.class, bad.why)
		}
		requireError(t, f.Truncate(-1), mpi.ErrArg, "negative")
		requireError(t, f.Truncate(int64(world.Rank())), mpi.ErrMismatch, "size of 0", "size of 1")
		if world.Rank() == 2 {
			requireError(t, f.Sync(), mpi.ErrMismatch, "rank 0 calls Append, but rank 2 calls Sync")
		} else {
			requireError(t, f.Append(good), mpi.ErrMismatch, "rank 0 calls Append, but rank 2 calls Sync")
		}
		requireError(t, open(t, world, name, os.O_RDONLY).WriteViewAll(good, 0, nil), syscall.EBADF, "only open for reading")
		requireError(t, errorOf(open(t, world, name, os.O_WRONLY).ReadAt(nil, 0)), syscall.EBADF, "only open for writing")
		requireError(t, mpiio.WriteFile(world, name, nil), mpi.ErrArg, "write is nil")
		requireAlone(t, name, "old")
	})
}

func TestNilAndClosedFiles(t *testing.T) {
	requireError(t, errorOf(mpiio.Open(nil, "data")), mpi.ErrArg, "the communicator is nil")
	requireError(t, mpiio.SaveArray(nil, "data", mpi.Buffer{}, mpiio.Box{}), mpi.ErrArg)
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		closed, err := mpiio.Open(world, fileOf(t, nil))
		require.NoError(t, err)
		require.NoError(t, closed.Close())
		requireError(t, closed.Close(), fs.ErrClosed)
		require.NoError(t, (*mpiio.File)(nil).Close())
		for f, class := range map[*mpiio.File]error{nil: mpi.ErrArg, {}: mpi.ErrArg, closed: mpi.ErrClosed} {
			for _, err := range []error{
				errorOf(f.ReadAt(nil, 0)), errorOf(f.WriteAt(nil, 0)), errorOf(f.Size()), errorOf(linesOf(f)), f.Sync(), f.Truncate(0),
				errorOf(f.ReadViewAll(mpi.Buffer{}, 0, nil)), f.WriteViewAll(mpi.Buffer{}, 0, nil), f.Append(mpi.Buffer{}),
			} {
				requireError(t, err, class)
			}
		}
	})
}

// Each rank is a process in a folder of its own, as if on a host with its own disk.
func TestFileThatOnlySomeHostsSee(t *testing.T) {
	testfabric.RunProcs(t, 2, func(t *testing.T, world *mpi.Comm) {
		t.Chdir(t.TempDir())
		const advice = "a file system that all hosts share"
		requireError(t, errorOf(mpiio.Create(world, "data")), fs.ErrNotExist, "(on rank 1, host ", "/far)", advice)
		require.NoFileExists(t, "data")
		if world.Rank() == 0 {
			require.NoError(t, os.WriteFile("data", []byte("old"), 0o600))
		}
		requireError(t, errorOf(mpiio.Open(world, "data")), fs.ErrNotExist, "/far)", advice)
		if world.Rank() == 1 {
			require.NoError(t, os.WriteFile("data", []byte("other"), 0o600))
		}
		requireError(t, errorOf(mpiio.Create(world, "data")), mpi.ErrArg, "another file here", "/far)", advice)
		requireError(t, mpiio.WriteFile(world, "data", writeNothing), fs.ErrNotExist, "open data:", "/far)", advice)
		requireAlone(t, "data", []string{"old", "other"}[world.Rank()])

		require.NoError(t, os.WriteFile("data", []byte("a copy"), 0o600))
		open(t, world, "data", os.O_RDONLY)
	}, mpi.WithParam("mpi_pretend_nodes", "near,far"))
}

func TestUnwritableFile(t *testing.T) {
	testenv.NeedLinux(t)
	testfabric.RunProcs(t, 2, func(t *testing.T, world *mpi.Comm) {
		t.Chdir(sharedFolder(t, world))
		if world.Rank() == 0 {
			require.NoError(t, os.WriteFile("data", []byte("old"), 0o444))
			require.NoError(t, os.Chmod(".", 0o777))
		}
		require.NoError(t, world.Barrier())
		if os.Geteuid() == 0 { // Root may write anything.
			require.NoError(t, syscall.Seteuid(65534))
			defer func() { require.NoError(t, syscall.Seteuid(0)) }()
		}
		requireError(t, errorOf(mpiio.Create(world, "data")), fs.ErrPermission, "on rank 0")
		requireError(t, mpiio.WriteFile(world, "data", writeNothing), fs.ErrPermission, "on rank 0")
		requireAlone(t, "data", "old")
		require.NoError(t, world.Barrier())

		f, err := mpiio.OpenFile(world, "new", os.O_WRONLY|os.O_CREATE, 0o400)
		require.NoError(t, err, "whoever makes a file may write it, whatever its mode")
		requireMode(t, "new", 0o400)
		require.NoError(t, errors.Join(f.Append(mpi.Slice([]byte("a"))), f.Close()))
		require.Equal(t, "aa", string(contentOf(t, "new")))
	}, mpi.WithParam("btl", "self,tcp"), mpi.WithParam("coll", "tuned"))
}

// limitFiles stands for a quota that only this process meets.
func limitFiles(t *testing.T, size uint64) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
	t.Cleanup(func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) })
}

// Rank 2 is no aggregator, so its quota does not matter to views that interleave.
func TestQuotaOnOneRank(t *testing.T) {
	testfabric.RunProcs(t, 3, func(t *testing.T, world *mpi.Comm) {
		name := filepath.Join(sharedFolder(t, world), "data")
		f := open(t, world, name, os.O_RDWR|os.O_CREATE)
		require.NoError(t, f.Append(mpi.Slice([]byte("old"))))
		data := mpi.Slice(make([]int32, 20_000))
		box := mpiio.Box{Shape: []int{20_000, 3}, Start: []int{0, world.Rank()}, Count: []int{20_000, 1}}
		if world.Rank() == 2 {
			limitFiles(t, 50_000)
		}
		require.NoError(t, mpiio.SaveArray(world, filepath.Join(sharedFolder(t, world), "data"), data, box))
		if world.Rank() == 1 {
			limitFiles(t, 50_000)
		}
		requireError(t, mpiio.SaveArray(world, name, data, box), syscall.EFBIG, "SaveArray: write "+name+": file too large (on rank 1, host ")
		requireError(t, f.Append(data), syscall.EFBIG, "on rank 1")
		requireAlone(t, name, "oldoldold")
	}, append(aggregation(2, 4096), mpi.WithParam("coll", "tuned"), mpi.WithParam("btl", "self,tcp"))...)
}

// save saves 1 MiB a rank.
func save() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		box := mpiio.Box{Shape: []int{1 << 17, world.Size()}, Start: []int{0, world.Rank()}, Count: []int{1 << 17, 1}}
		return mpiio.SaveArray(world, os.Args[1], mpi.Slice(make([]float64, 1<<17)), box)
	})
}

func TestFullDisk(t *testing.T) {
	testenv.NeedLong(t, "links mpirun")
	testenv.NeedTools(t, "unshare", "mount")
	if r := (testjob.Command{Args: []string{"unshare", "-rm", "mount", "-t", "tmpfs", "disk", t.TempDir()}}).Run(t); r.Status != 0 {
		testenv.Missing(t, "cannot mount a disk of its own: "+r.Stderr)
	}
	const script = `mount -t tmpfs -o size=1m disk "$0" && cd "$0" && echo old > data && ! "$@" data && ls -A && cat data`
	r := testjob.Command{Args: []string{"unshare", "-rm", "sh", "-c", script, t.TempDir(),
		testjob.Build(t, "cmd/mpirun"), "-np", "3", testjob.Program(t, "save")}}.Run(t)
	require.Equal(t, "data\nold\n", r.Exits(0, "SaveArray: write data: no space left on device (on rank ").Stdout)
}

// misorder has rank 0 write a file while rank 1 waits for a message.
func misorder() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		return mpiio.WriteFile(world, os.Args[1], func(f *mpiio.File) error {
			if world.Rank() == 1 {
				return errorOf(world.Recv(mpi.Buffer{}, 0, 0))
			}
			return f.WriteViewAll(mpi.Buffer{}, 0, nil)
		})
	})
}

func TestHangReportNamesTheCall(t *testing.T) {
	testenv.NeedLong(t, "links mpirun, and waits for a report")
	job := testjob.Command{Merge: true, Args: []string{"mpirun", "-np", "2", "--mca", "mpi_hang_notice", "0.5", testjob.Program(t, "misorder"), fileOf(t, nil)}}.Start(t)
	job.Await("waits in WriteViewAll", 1)
	job.Signal(syscall.SIGTERM)
	require.Regexp(t, `waits in WriteViewAll on communicator \S+ \(from WriteFile, size 2\).*errors_test\.go`, job.Wait().Stdout)
}

func TestTraceShowsTheCalls(t *testing.T) {
	name, trace := fileOf(t, nil), filepath.Join(t.TempDir(), "trace.json")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		f := open(t, world, name, os.O_RDWR)
		require.NoError(t, errorOf(f.WriteAt([]byte("a"), 0)))
		require.NoError(t, errorOf(f.ReadViewAll(mpi.Slice([]byte{0}), 0, nil)))
	}, mpi.WithParam("mpi_trace", trace))
	for _, call := range []string{`"OpenFile"`, `"WriteAt"`, `"ReadViewAll"`} {
		require.Contains(t, string(contentOf(t, trace)), call)
	}
}
