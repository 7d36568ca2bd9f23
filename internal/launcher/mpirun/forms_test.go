package mpirun

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// The first six results are those of Open MPI 5.0 on the same topology.
func TestRanksWithSeveralCores(t *testing.T) {
	const full = "a slots=8\nb slots=8"
	check(t, hostAndCPUs, []example{
		{line: "--hostfile f --map-by slot:PE=2 p", file: full, want: "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1 b:2-3 b:4-5 b:6-7"},
		{line: "--hostfile f -n 6 --map-by slot:PE=2 p", file: full, want: "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1 b:2-3"},
		{line: "--hostfile f -n 6 --map-by node:PE=2 p", file: full, want: "a:0-1 b:0-1 a:2-3 b:2-3 a:4-5 b:4-5"},
		{line: "--hostfile f --map-by package:PE=3 p", file: full, want: "a:0-2 a:4-6 b:0-2 b:4-6"},
		{line: "--hostfile f -n 6 --map-by slot:PE=2 --bind-to core:overload-allowed p", file: full, want: "a:0-1 a:2-3 a:4-5 a:6-7 b:0-1 b:2-3"},
		{line: "-H a:2,b:2 --map-by slot:PE=2 p", want: "a:0-1 a:2-3 b:0-1 b:2-3"},
		{line: "--hostfile f -n 3 --cpus-per-proc 4 p", file: "a\nb", want: "a:0-3 a:4-7 b:0-3"},
		{line: "--hostfile f --map-by :PE=4 -n 1 p : q", file: full, want: "a:0-3 a:4-7 b:0-3 b:4-7"},
		{line: "-H a:12 --map-by package:PE=4 p", topology: topology.Uniform(2, 6, 1), want: "a:0-3 a:6-9"},
		{line: "-H a:8,b:8 -n 4 --map-by :PE=8 --bind-to core:overload p", want: "a:0-7 a:0-7 b:0-7 b:0-7"},
		{line: "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=8(x2) --map-by slot:pe=8 p", want: "n1:0-7 n2:0-7"},
	})
}

func TestQuotaBoundsOnlyTheDefaultCount(t *testing.T) {
	check(t, hostOnly, []example{
		{line: "p", quota: 2, want: "localhost localhost"},
		{line: "--hostfile f p", file: "a\nb:3", quota: 2, want: "a a b b b"},
		{line: "--hostfile f --map-by :PE=2 p", file: "a\nb", quota: 3, want: "a b"},
		{line: "--hostfile f -n 1 p : q", file: "a", quota: 3, want: "a a a"},
		{line: "--hostfile f -n 4 p", file: "a\nb", quota: 2, want: "a a a a"},
	})
}

func TestNamesOfThisMachineAreOneHost(t *testing.T) {
	own, err := os.Hostname()
	require.NoError(t, err)
	check(t, hostOnly, []example{
		{line: "-H localhost,a," + own + ",127.0.1.1,::1 p", want: "localhost localhost localhost localhost a"},
		{line: "-H localhost -n 1 p : -H " + own + " q", want: "localhost localhost"},
		{line: "--hostfile f p", file: "localhost slots=1\n127.0.0.1 slots=2", want: "localhost localhost localhost"},
		{line: "--hostfile f -H localhost p", file: "127.0.1.1 slots=2\na", want: "127.0.1.1 127.0.1.1"},
		{line: "--hostfile f -H ^localhost p", file: "127.0.1.1 slots=2\na:1", want: "a"},
		{line: "--hostfile f --map-by seq p", file: "localhost\na\n127.0.0.1", want: "localhost a localhost"},
		{line: "--rankfile f p", file: "rank 0=localhost slot=0\nrank 1=127.0.0.1 slot=1", want: "localhost localhost"},
		{line: "PBS_NODEFILE=f p", file: "localhost\n127.0.1.1\n", want: "localhost localhost"},
		{line: "--hostfile f p", file: "localhost:1\n127.0.0.1:1 port=2222", want: "localhost 127.0.0.1"},
		{line: "-H 127.0.1.1,a --nolocal p", want: "a"},
	})
}

const fiveNodes = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-5] SLURM_TASKS_PER_NODE=2(x5) "

func TestFormsOfHostLists(t *testing.T) {
	check(t, hostOnly, []example{
		{line: "-H a:auto p", topology: twoCores, want: "a a"},
		{line: "--hostfile f p", file: "// c\na slots=1 // d\n/* e\nf */ b slots=1 /**/\n# /*\nc:1", want: "a b c"},
		{line: "--hostfile f p", file: "a slots=1 sockets=2 cores-per-socket=4 boards=1", want: "a"},
		{line: "--hostfile f p", file: "a slots=1\nb 4 c", topology: twoCores, want: "a b b", notice: `f:2: "4" is ignored`},
		{line: "--hostfile f p", file: "rank 0=b slot=0\nrank 1=a slot=1:*\nrank 2 = b slot=1", want: "b b a"},
		{line: "--hostfile f p", file: "^n2\nn[1-3] slots=1", want: "n1 n3"},
		{line: "--hostfile f -H +n1,+n0:1 p", file: "a:2\nb:2", want: "b b a"},
		{line: "-H +n0:2 p", want: "localhost localhost"},
		{line: fiveNodes + "--hostfile f -N 1 p", file: "^n[2-4]", want: "n1 n5"},
		{line: fiveNodes + "-H +n1,+n2 -n 3 p : -H +e:1 q : -H +e:1 r", want: "n2 n2 n3 n1 n1 n4 n4"},
		{line: fiveNodes + "--hostfile f --prtemca rmaps seq p", file: "+n2 slots=2\n+e:1\nn4 slots=1\n+n2\n+e", want: "n3 n1 n4 n3 n2 n5"},
		{line: fiveNodes + "--mca ras ^slurm -n 1 p", want: "localhost"},
		{line: fiveNodes + "--mca ras ^gridengine -n 1 p", want: "n1"},
		{line: "--map-by seq:file=f p", file: "b\na\nb", want: "b a b"},
		{line: "-H a:2,b:2 --map-by SEQ:FILE=f -n 1 p : q", file: "+n1\n+n0", want: "b a"},
	})
}

func TestFormsOfPlacement(t *testing.T) {
	const ranks = "rank 0=b slot=1\nrank 1=a slot=2"
	check(t, hostAndCPUs, []example{
		{line: "--map-by rankfile:file=f p", file: ranks, want: "b:1 a:2"},
		{line: "--mapby RANK:oversubscribe:F=f:hwtcpus p", file: ranks, want: "b:1 a:2"},
		{line: "-n 2 -rf f p", file: ranks + "\nrank 7=c slot=0", want: "b:1 a:2"},
		{line: "--map-by rankfile --rankfile f p", file: ranks, want: "b:1 a:2"},
		{line: "PRTE_MCA_rmaps_default_mapping_policy=rankfile:file=f p", file: ranks, want: "b:1 a:2"},
		{line: "-H a,b -rf f p", file: "rank 0=+n1 slot=P1 // all\n/* a\nb */\nrank 1=+n0 slot=S1:C1", want: "b:4-7 a:5"},
		{line: "-rf f p", file: "rank 0=a slot=0:0-1,1:0-1\nrank 1=a slot=0:0,1,3\nrank 2=b slot=p0,1\nrank 3=c", want: "a:0-1,4-5 a:0-1,3 b:0-7 c:0-7"},
		{line: "-rf f p", file: "rank 0=a slot=1\r\nrank 1=a slot=2 the master \r\n", want: "a:1 a:2", notice: `f:2: "the master" is ignored`},
		{line: "--mca rmaps_rank_file_physical 1 -rf f p", file: ranks, want: "b:1 a:2", notice: "rmaps_rank_file_physical is ignored"},
		{line: "OMPI_MCA_rmaps_rank_file_physical=1 --mca rmaps_rank_file_physical 0 -rf f p", file: ranks, want: "b:1 a:2"},
		{line: "PRTE_MCA_prte_set_default_slots=2 -H a p", want: "a:0-7", notice: "prte_set_default_slots is ignored; give slots=N"},
		{line: "-H a:4 --map-by pe-list=5,1:ordered p", want: "a:5 a:1"},
		{line: "-H a:4 -n 2 --cpu-list 5,1,2 --bind-to cpu-list:ordered p", want: "a:5 a:1"},
		{line: "-H a:2,b:2 --map-by n --bindto cores p", want: "a:0 b:0 a:1 b:1"},
		{line: "-H a:2 --map-by L3 --bind-to L1:OVERLOAD:if p", want: "a:0 a:4"},
		{line: "-H a:4 --map-by pack --rankby f --bind-to c p", want: "a:0 a:1 a:4 a:5"},
		{line: "-H a:2 --map-by ppr:1:skt:pe=2:noinherit p", want: "a:0-1 a:4-5"},
		{line: "-H a:2 --ppr 1:numa p", want: "a:0-3 a:4-7"},
		{line: "-H a -n 2 --map-by :over --bind-to n p", want: "a:- a:-"},
	})
}

// These follow the habits of machine-learning frameworks, cloud guides, containers and computing centres.
func TestLinesOfJobScripts(t *testing.T) {
	const quiet = "-x PATH=/bin --allow-run-as-root "
	check(t, hostOnly, []example{
		{line: quiet + "-np 4 -H a:2,b:2 -bind-to none -map-by slot -x NCCL_DEBUG=INFO -mca pml ob1 -mca btl ^openib -mca plm_rsh_args -p12345 -mca btl_tcp_if_exclude lo,docker0 p", want: "a a b b"},
		{line: quiet + "-n 2 -N 1 --hostfile f --mca pml ^cm --mca btl tcp,self --mca routed direct --mca plm_rsh_no_tree_spawn 1 --mca plm_rsh_num_concurrent 2 --tag-output p", file: "a\nb", want: "a b"},
		{line: quiet + "--map-by ppr:1:numa:pe=4 --rank-by slot --report-bindings -mca coll_hcoll_enable 0 -mca orte_keep_fqdn_hostnames t -H a:2 p", want: "a a"},
		{line: quiet + "--prtemca plm ssh --prtemca plm_ssh_agent ssh --pmixmca gds hash --pmixmca psec ^munge --prtemca oob_tcp_if_include eth0 -H a p", want: "a"},
		{line: quiet + "--mca plm isolated --mca btl_vader_single_copy_mechanism none --mca opal_warn_on_missing_libcuda 0 --mca mpi_warn_on_fork 0 -n 1 p", want: "localhost"},
		{line: quiet + "--mca plm ^slurm --mca ess ^pmi --mca rmaps_base_inherit 1 --mca orte_tmpdir_base /tmp --mca hwloc_base_mem_alloc_policy none -n 1 p", want: "localhost"},
		{line: quiet + "--with-ft no --forward-signals SIGUSR1,usr2 --initial-errhandler abort --gpu-support false --stream-buffering 1 --debug -n 1 p", want: "localhost"},
		{line: quiet + "--rtos recoverable=f,show-progress,max-restarts=0,default-exec-agent --personality ompi --pset x -n 1 p", want: "localhost"},
		{line: "-f f -ppn 1 -genv A 1 -l p", file: "a:2\nb:2", want: "a b"},
		{line: "--tune f p", file: "--prtemca rmaps_default_mapping_policy ppr:1:node", want: "localhost"},
	})
}

func TestFormsOfOutput(t *testing.T) {
	for line, want := range map[string]launcher.Output{
		"--output :raw":                       {Raw: true},
		"--stream-buffering 0":                {Raw: true},
		"--output TAG:raw,time,MERGE":         {Tag: true, Raw: true, Timestamp: true, Merge: true},
		"--output tag-d":                      {Tag: true, TagStyle: output.DetailedTag},
		"--output tag-full":                   {Tag: true, TagStyle: output.FullNameTag},
		"--output rank":                       {Tag: true, TagStyle: output.RankTag},
		"--output FILE=Log:nocopy:raw":        {File: "Log", NoCopy: true, Raw: true},
		"--output dir=D:nocopy,raw,tag":       {Dir: "D", NoCopy: true, Raw: true, Tag: true},
		"--output dir=12:30":                  {Dir: "12:30"},
		"--output-directory d:NOJOBID,nocopy": {Dir: "d", NoJobID: true, NoCopy: true},
		"--output tag:nocopy":                 {Tag: true},
	} {
		j, _, _, err := example{line: line + " p"}.prepare(t)
		require.NoError(t, err, line)
		require.Equal(t, want, j.Output, line)
	}
}

func TestRuntimeOptions(t *testing.T) {
	j, _, _, err := example{line: "A=1 --runtime-options TIMEOUT=1:02:03:04,get-stack,report-state=T,fwd-env,exec-agent=nice,error-nonzero=0 p x"}.prepare(t)
	require.NoError(t, err)
	require.Equal(t, 26*time.Hour+3*time.Minute+4*time.Second, j.Timeout)
	require.True(t, j.StackTraces && j.ReportState)
	require.Equal(t, []string{"nice"}, j.Apps[0].Agent)
	require.Contains(t, j.Apps[0].Env, "A=1")
	require.Contains(t, strings.Join(j.Apps[0].Env, " "), "orte_abort_on_non_zero_status")

	for _, line := range []string{"--rtos donotlaunch", "--runtime-options do-not-launch", "--map-by :DONOTLAUNCH"} {
		j, stdout, _, err := example{line: line + " p"}.prepare(t)
		require.NoError(t, err, line)
		require.Nil(t, j, line)
		require.Contains(t, stdout, "rank 7", line)
	}
}

func TestDisplayOfProcessors(t *testing.T) {
	for _, line := range []string{"--display topo", "--display CPUS=localhost;b", "--display-topo", "--display-topo localhost"} {
		_, stdout, _, err := example{line: line + " ./p x"}.prepare(t)
		require.NoError(t, err, line)
		require.Equal(t, "host localhost: package 0, cores 0-3 (CPUs 0-3)\nhost localhost: package 1, cores 4-7 (CPUs 4-7)\n", stdout, line)
	}
}
