package shmem_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/internal/testkit/ucxtest"
	"github.com/starling-mpi/starling/shmem"
)

// command returns a line with the built oshrun in it, and then some words that may hold spaces.
func command(t *testing.T, line string, more ...string) testjob.Command {
	args := strings.Fields(line)
	for i, word := range args {
		if word == "oshrun" {
			args[i] = testjob.Build(t, "cmd/oshrun")
		}
	}
	return testjob.Command{Args: append(args, more...), Env: []string{"OMPI_MCA_btl_tcp_if_include=lo"}}
}

func linesOf(pes int, line func(pe int) string) (lines []string) {
	for pe := range pes {
		lines = append(lines, fmt.Sprintf("PE %d of %d: %s", pe, pes, line(pe)))
	}
	return lines
}

func TestMaxReductionWithLargeHeaps(t *testing.T) {
	needLinux(t)
	r := command(t, "timeout -s SIGKILL 3m oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M --mca spml yoda -mca pml ob1 -mca btl self,vader",
		testjob.Build(t, "examples/shmem-max")).Run(t).OK()
	require.Equal(t, linesOf(8, func(int) string { return "maxima [15 15 15 12]" }), r.Lines())
	for line := range strings.Lines(r.Stderr) {
		require.Contains(t, line, "cores", "the only notices are that PEs share them")
	}
}

// twoCPUs returns the first two that this process may use, or the only one.
func twoCPUs(t *testing.T) string {
	list := regexp.MustCompile(`^(\d+)(-|,\d+|)`).FindStringSubmatch(processStatus(t, "Cpus_allowed_list"))
	if first, _ := strconv.Atoi(list[1]); list[2] == "-" {
		return fmt.Sprintf("%d,%d", first, first+1)
	}
	return list[0]
}

func TestHelloOverUCXOnTwoCPUs(t *testing.T) {
	ucxtest.Use(t, "sm,tcp,self")
	c := command(t, "taskset -c "+twoCPUs(t)+" timeout -s SIGSEGV 10m oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M "+
		"--mca btl_openib_if_include mlx4_0:1 -x MXM_RDMA_PORTS=mlx4_0:1 -x UCX_DEVICES=mlx4_0:1 --mca rmaps_base_dist_hca mlx4_0:1 "+
		"--mca sshmem_verbs_hca_name mlx4_0:1 --mca spml ucx -mca pml ucx", testjob.Build(t, "examples/shmem-hello"))
	c.Env = append(c.Env, "OMPI_MCA_osc_base_verbose=1")
	r := c.Run(t).OK()
	require.Equal(t, linesOf(8, func(pe int) string { return fmt.Sprint("hello from PE ", (pe+7)%8) }), r.Lines())
	require.Regexp(t, `\[rank 7\] osc.*ucx`, r.Stderr)
	require.NotContains(t, r.Stderr, "mlx4")
}

// The wrapper's status says that it has found a fault in a program that ended well.
const valgrind = `#!/bin/sh
echo "options: $1 $2 $3 $4 $5"
grep -q libresolv /proc/$$/maps && echo "wrapper: preloaded"
grep -q libresolv /proc/$PPID/maps || echo "launcher: not preloaded"
"$6" && exit 3
`

func TestAllocationUnderAWrapperWithPreloads(t *testing.T) {
	libraries, dir := ucxtest.Use(t, "sm,tcp,self"), t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(libraries, "libm.so.6"), filepath.Join(dir, "liba.so")))
	require.NoError(t, os.Symlink(filepath.Join(libraries, "libresolv.so.2"), filepath.Join(dir, "libb.so")))
	require.NoError(t, os.Symlink(testjob.Build(t, "examples/shmem-alloc"), filepath.Join(dir, "shmalloc")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "valgrind"), []byte(valgrind), 0o755))
	const options = "--suppressions=a.supp --suppressions=b.supp --error-exitcode=3 --track-origins=yes -q"
	line := func(device, transports string) testjob.Result {
		c := command(t, "oshrun -mca coll ^hcoll -np 1 -mca spml ucx -mca pml ucx -x UCX_NET_DEVICES="+device+" -x UCX_TLS="+transports+
			" -x LD_PRELOAD=./liba.so:./libb.so valgrind "+options+" ./shmalloc")
		c.Dir, c.Env = dir, append(c.Env, "PATH="+dir+":"+os.Getenv("PATH"))
		return c.Run(t)
	}
	r := line("lo", "sm,tcp,self").Exits(3)
	require.Equal(t, "options: "+options+"\nwrapper: preloaded\nlauncher: not preloaded\n"+
		"1 MiB on each of 1 PEs\n16 MiB on each of 1 PEs\n128 MiB on each of 1 PEs\n250 MiB on each of 1 PEs\n", r.Stdout)
	require.NotContains(t, r.Stderr, "hcoll")

	r = line("absent_0:1", "rc,cm").Exits(1, "absent_0:1")
	require.NotContains(t, r.Stdout, "MiB", "UCX was forced, so nothing may take its place")
}

func TestExamplesAcrossHosts(t *testing.T) {
	needLinux(t)
	for name, want := range map[string]string{
		"hello": "PE 0 of 3: hello from PE 2", "alloc": "250 MiB on each of 3 PEs", "max": "PE 2 of 3: maxima [9 15 14 10]",
	} {
		r := command(t, "oshrun --mca plm fork --host nodeA:2,nodeB:1", testjob.Build(t, "examples/shmem-"+name)).Run(t).OK()
		require.Contains(t, r.Lines(), want)
	}
}

func abortTogether() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		_ = world.Sync() // all have opened the world; its error can only be a quicker PE's abort
		world.Abort(3)
		return nil
	})
}

func TestEightAbortsAreOneMessage(t *testing.T) {
	abort := testjob.Program(t, "abort")
	r := command(t, "oshrun -np 8", abort).Run(t).Exits(3, "7 more ranks")
	require.Equal(t, 1, strings.Count(r.Stderr, "aborted"), r)
	r = command(t, "oshrun -np 8 --mca orte_base_help_aggregate 0", abort).Run(t).Exits(3)
	require.Equal(t, 8, strings.Count(r.Stderr, "aborted"), r)
}

func overflow() {
	shmem.Main(func(_ context.Context, world *shmem.World) error { return errorOf(shmem.Alloc[byte](world, 2<<20)) })
}

func TestHeapSizeErrorsAreOneMessage(t *testing.T) {
	program := testjob.Program(t, "overflow")
	for setting, want := range map[string]string{
		"SHMEM_SYMMETRIC_HEAP_SIZE=1M": "raise SHMEM_SYMMETRIC_HEAP_SIZE",
		"SMA_SYMMETRIC_SIZE=lots":      `SMA_SYMMETRIC_SIZE="lots" is not a size`,
		"SHMEM_SYMMETRIC_SIZE=1024t":   "whose size SHMEM_SYMMETRIC_SIZE sets",
	} {
		r := command(t, "oshrun -np 3 -x "+setting, program).Run(t).Exits(1)
		require.Equal(t, 1, strings.Count(r.Stderr, want), r)
	}
	command(t, "oshrun -np 3 -x SHMEM_SYMMETRIC_SIZE=2m", program).Run(t).OK()

	for size, want := range map[string]string{"2m": "PE 1 has a heap of 2097152 bytes", "lots": `"lots" is not a size`} {
		command(t, "oshrun -np 1", program, ":", "-np", "1", "env", "SHMEM_SYMMETRIC_SIZE="+size, program).Run(t).Exits(1, want)
	}
}
