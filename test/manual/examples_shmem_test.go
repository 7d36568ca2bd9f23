package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// withOshrun returns a line with the built oshrun in it, and then a program.
func withOshrun(t *testing.T, line, program string) testjob.Command {
	args := strings.Fields(line)
	args[slices.Index(args, "oshrun")] = testjob.Build(t, "cmd/oshrun")
	return testjob.Command{Args: append(args, program), Env: []string{"OMPI_MCA_btl_tcp_if_include=lo"}}
}

func linesOf(pes int, line func(pe int) string) (lines []string) {
	for pe := range pes {
		lines = append(lines, fmt.Sprintf("PE %d of %d: %s", pe, pes, line(pe)))
	}
	return lines
}

func TestMaxReductionWithLargeHeaps(t *testing.T) {
	testenv.NeedLinux(t)
	linksPrograms(t)
	r := withOshrun(t, "timeout -s SIGKILL 3m oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M --mca spml yoda -mca pml ob1 -mca btl self,vader",
		testjob.Build(t, "examples/shmem-max")).Run(t).OK()
	require.Equal(t, linesOf(8, func(int) string { return "maxima [15 15 15 12]" }), r.Lines())
	for line := range strings.Lines(r.Stderr) {
		require.Contains(t, line, "cores", "the only notices are that PEs share them")
	}
}

func TestHelloOverUCXOnTwoCPUs(t *testing.T) {
	testenv.NeedLong(t, "links programs")
	testenv.UseUCX(t, "sm,tcp,self")
	cpus := topology.Discover().CPUs
	two := fmt.Sprint(cpus[0].ID, ",", cpus[min(1, len(cpus)-1)].ID)
	c := withOshrun(t, "taskset -c "+two+" timeout -s SIGSEGV 10m oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M "+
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
	testenv.NeedLong(t, "links programs")
	libraries, dir := testenv.UseUCX(t, "sm,tcp,self"), t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(libraries, "libm.so.6"), filepath.Join(dir, "liba.so")))
	require.NoError(t, os.Symlink(filepath.Join(libraries, "libresolv.so.2"), filepath.Join(dir, "libb.so")))
	require.NoError(t, os.Symlink(testjob.Build(t, "examples/shmem-alloc"), filepath.Join(dir, "shmalloc")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "valgrind"), []byte(valgrind), 0o755))
	const options = "--suppressions=a.supp --suppressions=b.supp --error-exitcode=3 --track-origins=yes -q"
	line := func(device, transports string) testjob.Result {
		c := withOshrun(t, "oshrun -mca coll ^hcoll -np 1 -mca spml ucx -mca pml ucx -x UCX_NET_DEVICES="+device+" -x UCX_TLS="+transports+
			" -x LD_PRELOAD=./liba.so:./libb.so valgrind "+options, "./shmalloc")
		c.Dir, c.Env = dir, append(c.Env, "PATH="+dir+":"+os.Getenv("PATH"))
		return c.Run(t)
	}
	r := line("lo", "sm,tcp,self").Exits(3, "oshrun: rank 0")
	require.Equal(t, "options: "+options+"\nwrapper: preloaded\nlauncher: not preloaded\n"+
		"1 MiB on each of 1 PEs\n16 MiB on each of 1 PEs\n128 MiB on each of 1 PEs\n250 MiB on each of 1 PEs\n", r.Stdout)
	require.NotContains(t, r.Stderr, "hcoll")

	r = line("absent_0:1", "rc,cm").Exits(1, "absent_0:1")
	require.NotContains(t, r.Stdout, "MiB", "UCX was forced, so nothing may take its place")
}

func TestExamplesAcrossHosts(t *testing.T) {
	testenv.NeedLinux(t)
	linksPrograms(t)
	for name, want := range map[string]string{
		"hello": "PE 0 of 3: hello from PE 2", "alloc": "250 MiB on each of 3 PEs", "max": "PE 2 of 3: maxima [9 15 14 10]",
	} {
		r := withOshrun(t, "oshrun --mca plm fork --host nodeA:2,nodeB:1", testjob.Build(t, "examples/shmem-"+name)).Run(t).OK()
		require.Contains(t, r.Lines(), want)
	}
}
