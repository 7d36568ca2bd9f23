package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func TestWriteFileKeepsLinkAndMode(t *testing.T) {
	name, link := fileOf(t, []byte("the old")), filepath.Join(t.TempDir(), "link")
	long := filepath.Join(t.TempDir(), strings.Repeat("é", 127))
	require.NoError(t, os.Chmod(name, 0o660))
	require.NoError(t, os.Symlink(name, link))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		require.NoError(t, mpiio.WriteFile(world, link, func(f *mpiio.File) error {
			defer f.Close()
			require.Equal(t, "the old", string(contentOf(t, name)))
			return f.Append(mpi.Slice([]byte{'a' + byte(world.Rank())}))
		}))
		requireAlone(t, name, "abc")
		require.NoError(t, mpiio.WriteFile(world, long, writeNothing))
		requireAlone(t, long, "")
	})
	requireMode(t, name, 0o660)
}

func requireMode(t *testing.T, name string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(name)
	require.NoError(t, err)
	require.Equal(t, want, info.Mode())
}

func TestWriteFileFollowsLinksToANewFile(t *testing.T) {
	name, links := filepath.Join(t.TempDir(), "data"), t.TempDir()
	for link, to := range map[string]string{"first": "second", "second": name, "loop": "loop"} {
		require.NoError(t, os.Symlink(to, filepath.Join(links, link)))
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		require.NoError(t, mpiio.WriteFile(world, filepath.Join(links, "first"), func(f *mpiio.File) error { return f.Append(mpi.Slice([]byte("a"))) }))
		requireAlone(t, name, "aa")
		requireError(t, mpiio.WriteFile(world, filepath.Join(links, "loop"), writeNothing), syscall.ELOOP)
	})
}

func TestWriteFailsOnOneRank(t *testing.T) {
	name, own := fileOf(t, []byte("old")), fmt.Errorf("no input: %w", fs.ErrNotExist)
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for failAfter := range 4 {
			err := mpiio.WriteFile(world, name, func(f *mpiio.File) error {
				for call := range 3 {
					if world.Rank() == 1 && call == failAfter {
						break
					}
					if err := f.Append(mpi.Slice([]byte("new"))); call < failAfter {
						require.NoError(t, err)
					} else {
						requireError(t, err, fs.ErrNotExist, "Append: no input")
					}
				}
				return []error{nil, own, nil}[world.Rank()]
			})
			requireError(t, err, fs.ErrNotExist, "WriteFile: no input: file does not exist (on rank 1")
			require.Equal(t, world.Rank() == 1, errors.Is(err, own))
			requireAlone(t, name, "old")
			require.NoError(t, world.Barrier())
		}
	})
}

func TestWriteReturnsEarlyOrPanics(t *testing.T) {
	name := fileOf(t, []byte("old"))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		write := func(onRank1 func()) error {
			return mpiio.WriteFile(world, name, func(f *mpiio.File) error {
				if world.Rank() == 1 {
					onRank1()
					return nil
				}
				return f.Sync()
			})
		}
		requireError(t, write(func() {}), mpi.ErrMismatch, "rank 0 calls Sync, but rank 1 has returned")
		if world.Rank() == 1 {
			require.Panics(t, func() { _ = write(func() { panic("a bug") }) })
		} else {
			requireError(t, write(nil), mpi.ErrRevoked, "write has panicked")
		}
		require.NoError(t, world.Barrier())
		requireAlone(t, name, "old")
	})
}

const rewriteRecords = 1000

// rewrite replaces a file for ever, each time with another byte throughout. Once it has done so, a rank sets a
// timer to kill itself, within twice the time that took. Its arguments are the name and a seed.
func rewrite() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		seed, _ := strconv.ParseUint(os.Args[2], 10, 64)
		random := rand.New(rand.NewPCG(seed, 0))
		_, layout := dealtBytes(0, world.Size(), 100, 0)
		for version, start := 1, time.Now(); ; version++ {
			err := mpiio.WriteFile(world, os.Args[1], func(f *mpiio.File) error {
				return f.WriteViewAll(mpi.Slice(bytes.Repeat([]byte{byte(version%255 + 1)}, 100*rewriteRecords)), int64(100*world.Rank()), layout)
			})
			if err != nil {
				return err
			}
			if version == 1 && random.IntN(world.Size()) == world.Rank() {
				time.AfterFunc(time.Duration(2*random.Float64()*float64(time.Since(start))), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
			}
		}
	})
}

func TestKillInsideWriteFile(t *testing.T) {
	testenv.NeedLong(t, "runs 200 jobs")
	name := fileOf(t, nil)
	for seed := range 200 {
		r := testjob.Mpirun(t, "-np", "3", "--mca", "io_base_buffer_size", "64k", testjob.Program(t, "rewrite"), name, strconv.Itoa(seed))
		r.Exits(128 + int(syscall.SIGKILL))
		content := contentOf(t, name)
		require.Len(t, content, 3*100*rewriteRecords, r)
		require.NotZero(t, content[0])
		require.Equal(t, len(content), bytes.Count(content, content[:1]), "seed %d has left a mixture", seed)
	}
}
