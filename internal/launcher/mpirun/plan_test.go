package mpirun

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

// An example is a command line for machines of 2 packages of 4 cores, unless it says otherwise.
type example struct {
	line     string // The words before the first option are the environment.
	file     string // It is the text of the file f.
	topology topology.Topology
	quota    int
	want     string
	notice   string
}

// prepare runs all that comes before the launch, in a folder that has the example's file.
func (e example) prepare(t *testing.T, extra ...string) (j *job, stdout, stderr string, err error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("f", []byte(e.file), 0o600))
	if e.topology.CPUs == nil {
		e.topology = topology.Uniform(2, 4, 1)
	}
	report, err := json.Marshal(placement.Hardware{Topology: e.topology, Machine: "here", Quota: e.quota})
	require.NoError(t, err)
	var out, errs strings.Builder
	in := &invocation{name: "mpirun", environ: proc.Environ{"STARLING_SYSCONFDIR=."}, stdout: &out, stderr: &errs, describeHost: func() []byte { return report }}
	words := strings.Fields(e.line)
	for words[0][0] != '-' && strings.Contains(words[0], "=") {
		in.environ, words = append(in.environ, words[0]), words[1:]
	}
	j, err = in.prepare(append(extra, words...))
	return j, out.String(), errs.String(), err
}

var bindingLine = regexp.MustCompile(`mpirun: rank \d+ on (\S+): (?:not bound|.*\(CPUs? (\S+)\))\n`)

// check compares each example's dry run with what it wants: one word a rank, made by show.
func check(t *testing.T, show func(host, cpus string) string, examples []example) {
	for _, e := range examples {
		t.Run(e.line, func(t *testing.T) {
			_, _, stderr, err := e.prepare(t, "--do-not-launch", "--report-bindings")
			require.NoError(t, err)
			var words []string
			for _, match := range bindingLine.FindAllStringSubmatch(stderr, -1) {
				words = append(words, show(match[1], cmp.Or(match[2], "-")))
			}
			require.Equal(t, e.want, strings.Join(words, " "))
			if notices := bindingLine.ReplaceAllString(stderr, ""); e.notice == "" {
				require.Empty(t, notices)
			} else {
				require.Contains(t, notices, e.notice)
				require.Equal(t, 1, strings.Count(notices, "\n"))
			}
		})
	}
}

func hostOnly(host, _ string) string       { return host }
func cpusOnly(_, cpus string) string       { return cpus }
func hostAndCPUs(host, cpus string) string { return host + ":" + cpus }

var (
	twoCores   = topology.Uniform(1, 2, 1)
	twoThreads = topology.Uniform(1, 2, 2) // Its cores are 0,2 and 1,3.
	unbindable = topology.Topology{CPUs: twoCores.CPUs}
)

const slurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=2,1 "

func TestSlots(t *testing.T) {
	check(t, hostOnly, []example{
		{line: "p", topology: twoThreads, want: "localhost localhost"},
		{line: "--use-hwthread-cpus p", topology: topology.Uniform(1, 1, 2), want: "localhost localhost"},
		{line: "-np 3 p", topology: twoCores, want: "localhost localhost localhost", notice: "3 ranks share 2 cores"},
		{line: "-np 3 -q p", topology: twoCores, want: "localhost localhost localhost"},
		{line: "-np 3 --oversubscribe p", topology: twoCores, want: "localhost localhost localhost"},
		{line: "-H a,a,b p", want: "a a b"},
		{line: "-H a:1,b,a:2 p", want: "a a a b"},
		{line: "-H a:* p", topology: twoCores, want: "a a"},
		{line: "--hostfile f p", file: "a\nb slots=0\nc:1", topology: twoCores, want: "a a c"},
		{line: "--hostfile f -n 3 p", file: "n.east.test slots=2\nn.west.test slots=1", want: "n.east.test n.east.test n.west.test"},
		{line: "--hostfile f -H b p", file: "a slots=1\nb slots=3", want: "b b b"},
		{line: "--hostfile f -H b:2,c p", file: "a slots=1\nb slots=3", want: "b b c"},
		{line: "--hostfile f -n 7 --oversubscribe p", file: "a slots=1 max_slots=2\nb slots=1", want: "a a b b b b b"},
		{line: "--default-hostfile f p", file: "a:2", want: "a a"},
		{line: "-H localhost,a --nolocal p", want: "a"},
		{line: "-H a -n 2 --mca rmaps_base_oversubscribe 1 p", want: "a a"},
		{line: "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe -H a -n 2 p", want: "a a"},
		{line: slurm + "p", want: "n1 n1 n2"},
		{line: slurm + "-H n1 p", want: "n1 n1"},
		{line: slurm + "--hostfile f p", file: "n2\nn1", want: "n2 n1 n1"},
		{line: slurm + "--default-hostfile f p", file: "a", want: "n1 n1 n2"},
		{line: "PBS_NODEFILE=f p", file: "a\nb\na\n", want: "a a b"},
	})
}

func TestMappingToHosts(t *testing.T) {
	check(t, hostOnly, []example{
		{line: "-H a:2,b:2 p", want: "a a b b"},
		{line: "-H a:2,b:2 --map-by slot -n 3 p", want: "a a b"},
		{line: "-H a:2,b:2 --map-by core p", want: "a a b b"},
		{line: "-H a:2,b:2 --map-by socket p", want: "a a b b"},
		{line: "-H a:3,b:1 --map-by node p", want: "a b a a"},
		{line: "-H a:3,b:3 --map-by node -n 4 p", want: "a b a b"},
		{line: "-H a:3,b:1 --mca rmaps_base_mapping_policy node p", want: "a b a a"},
		{line: "-H a:3,b:1 --mca rmaps_base_mapping_policy node --map-by slot p", want: "a a a b"},
		{line: "-H a:4,b:4 -N 2 p", want: "a a b b"},
		{line: "-H a:4,b:4 -N 2 -n 3 p", want: "a a b"},
		{line: "-H a:4,b:4 -N 2 --map-by node p", want: "a b a b"},
		{line: "-H a:4,b:4 --map-by ppr:2:node p", want: "a a b b"},
		{line: "-H a:4,b:4 --pernode p", want: "a b"},
		{line: "-H a:4,b:4 --npersocket 1 p", want: "a a b b"},
		{line: "-H a,b -N 2 --oversubscribe p", want: "a a b b"},
		{line: "--hostfile f --map-by seq p", file: "a\nb\na", want: "a b a"},
		{line: "--hostfile f --map-by seq -n 2 p", file: "a\nb\na", want: "a b"},
		{line: "-H a:2,b:2 -n 7 --map-by :OVERSUBSCRIBE p", want: "a a a a b b b"},
		{line: "-H a:2,b:2 --map-by slot --rank-by node p", want: "a b a b"},
		{line: "-H a:3,b:1 --map-by node --rank-by slot p", want: "a a a b"},
		{line: "-H a:8,b:8 -n 6 --map-by package:span p", want: "a a b b a a"},
	})
}

func TestSeveralPrograms(t *testing.T) {
	check(t, hostOnly, []example{
		{line: "-H a:2,b:2 -n 1 p : -n 3 q", want: "a a b b"},
		{line: "-H a:2,b:2 -n 1 p : q", want: "a a b b"},
		{line: "-H b p : -H a,b q", want: "b a b"},
		{line: "-H a,b -n 2 p : -H a -n 1 q", want: "a b a"},
		{line: "--hostfile f -n 1 p : -H b q", file: "a:2\nb:2", want: "a b b"},
		{line: "--hostfile f -n 1 p : --hostfile f q", file: "a:2", want: "a a"},
		{line: "-H a:3,b:3 --map-by node -n 2 p : -n 2 q", want: "a b a b"},
		{line: "-H a:3,b:3 --map-by node -n 2 p : --map-by slot -n 2 q", want: "a b a a"},
		{line: "--hostfile f --map-by seq -n 2 p : q", file: "a\nb\nc\na", want: "a b c a"},
		{line: "--app f", file: "-H b -n 1 p\n-H a:2 q", want: "b a a"},
	})
}

func TestBinding(t *testing.T) {
	masked := topology.Uniform(2, 4, 1)
	masked.CPUs = masked.CPUs[3:7]
	check(t, cpusOnly, []example{
		{line: "-n 1 p", want: "0-7"},
		{line: "-n 2 p", want: "0-3 4-7"},
		{line: "-n 3 p", want: "0-1 2-4 5-7"},
		{line: "-n 1 p : -n 3 q", want: "0-1 2-3 4-5 6-7"},
		{line: "-n 2 p : -n 2 --bind-to core q", want: "0-1,4 5-7 2 3"},
		{line: "-n 2 --oversubscribe p", want: "0-3 4-7"},
		{line: "-n 2 --map-by core p", want: "0-3 4-7"},
		{line: "-H localhost:3 p", topology: twoCores, want: "- - -"},
		{line: "-n 2 --bind-to none p", want: "- -"},
		{line: "-n 3 --bind-to core p", want: "0 1 2"},
		{line: "-n 2 --mca hwloc_base_binding_policy core p", want: "0 1"},
		{line: "-n 2 --bind-to core p", topology: twoThreads, want: "0,2 1,3"},
		{line: "-n 3 --bind-to hwthread p", topology: twoThreads, want: "0 2 1"},
		{line: "-n 3 --map-by core --bind-to hwthread p", topology: twoThreads, want: "0 1 2"},
		{line: "-n 3 --map-by hwthread --bind-to core p", topology: twoThreads, want: "0,2 0,2 1,3"},
		{line: "-n 2 --bind-to l1cache p", want: "0 1"},
		{line: "-n 2 --bind-to l2cache p", want: "0 1"},
		{line: "-n 2 --bind-to l3cache p", want: "0-3 4-7"},
		{line: "-n 2 --bind-to numa p", want: "0-3 4-7"},
		{line: "-n 3 --bind-to socket p", want: "0-3 4-7 0-3"},
		{line: "-n 5 --map-by core --bind-to socket p", want: "0-3 0-3 0-3 0-3 4-7"},
		{line: "-n 4 --map-by socket p", want: "0-1 4-5 2-3 6-7"},
		{line: "-n 4 --map-by socket --bind-to core p", want: "0 4 1 5"},
		{line: "-n 4 --map-by socket --bind-to core --rank-by fill p", want: "0 1 4 5"},
		{line: "-n 4 --map-by socket --bind-to core --rank-by core p", want: "0 1 4 5"},
		{line: "--map-by ppr:2:socket --bind-to core p", want: "0 1 4 5"},
		{line: "--map-by ppr:2:socket --bind-to core --rank-by socket p", want: "0 4 1 5"},
		{line: "--map-by ppr:2:socket:PE=2 p", want: "0-1 2-3 4-5 6-7"},
		{line: "-n 2 --map-by slot:PE=2 p", want: "0-1 2-3"},
		{line: "-n 2 --map-by core:PE=2 p", want: "0-1 2-3"},
		{line: "-n 2 --cpus-per-proc 3 p", want: "0-2 4-6"},
		{line: "--map-by :PE=3 p", want: "0-2 4-6"},
		{line: "-n 1 --map-by :PE=6 p", want: "0-5"},
		{line: "-n 1 --map-by :PE=1 p : -n 2 --map-by :PE=3 q", want: "0 1-3 4-6"},
		{line: "-n 2 --map-by :PE=2 --bind-to core:overload-allowed p", topology: twoCores, want: "0-1 0-1"},
		{line: "-H localhost:3 --bind-to core p", topology: twoCores, want: "0 1 0", notice: "binding wraps around on localhost, with 2 cores for 3 ranks"},
		{line: "-H localhost:3 --bind-to core:overload-allowed p", topology: twoCores, want: "0 1 0"},
		{line: "--cpu-set 1,5-6 p", want: "1 5 6"},
		{line: "--cpu-set 1,5 -n 3 --oversubscribe p", want: "1,5 1,5 1,5"},
		{line: "-n 2 p", topology: masked, want: "3-4 5-6"},
		{line: "--map-by package --bind-to core p", topology: masked, want: "3 4 5 6"},
		{line: "p", topology: unbindable, want: "- -"},
		{line: "--bind-to core:if-supported p", topology: unbindable, want: "- -"},
	})
}

func TestBindingOnSeveralHosts(t *testing.T) {
	check(t, hostAndCPUs, []example{
		{line: "-H a:2,b p", want: "a:0-3 a:4-7 b:0-7"},
		{line: "-H a:4,b:4 --map-by ppr:2:package --rank-by span p", want: "a:0-1 a:4-5 b:0-1 b:4-5 a:2-3 a:6-7 b:2-3 b:6-7"},
		{line: "--mca plm fork -H a:2,b:2 p", want: "a:0-1 a:2-3 b:4-5 b:6-7"},
		{line: "--mca plm fork -H a,b --bind-to core p", want: "a:0 b:1"},
		{line: "--mca plm fork -H a:2,b p", topology: twoCores, want: "a:- a:- b:-"},
		{line: "--rankfile f p", file: "rank 1=a slot=1:0-1\nRANK 0 = b SLOT=2 # note\nrank 2=b slot=0:*;7", want: "b:2 a:4-5 b:0-3,7"},
		{line: "--rankfile f -n 1 p : q", file: "rank 0=a slot=1\nrank 1=b slot=2", want: "a:1 b:2"},
	})
}

func TestRefusals(t *testing.T) {
	for _, e := range []example{
		{line: "-H localhost -n 2 p", want: "2 ranks wanted, but the hosts have 1 free slot (localhost:1); add hosts or slots, or --oversubscribe"},
		{line: "-n 9 --nooversubscribe p", want: "the hosts have 8 free slots"},
		{line: "-n 9 --mca rmaps_base_no_oversubscribe 1 p", want: "the hosts have 8 free slots"},
		{line: "-H n[1-6] -n 7 p", want: "(n1:1, n2:1, n3:1, n4:1, and 2 more)"},
		{line: slurm + "-n 4 p", want: "the hosts have 3 free slots"},
		{line: "--hostfile f -n 5 --oversubscribe p", file: "a slots=2 max_slots=4", want: "5 ranks wanted, but max_slots allows 4"},
		{line: "--hostfile f -H a:9 -n 5 --oversubscribe p", file: "a slots=2 max_slots=4", want: "max_slots allows 4"},
		{line: "--hostfile f -N 5 --oversubscribe p", file: "a slots=2 max_slots=4", want: "its max_slots is 4"},
		{line: "--hostfile f p", file: "a slots=0", want: "no host has a slot"},
		{line: "--hostfile missing p", want: "hostfile: open missing"},
		{line: "--nolocal p", want: "--nolocal leaves no host"},
		{line: "-H a:4,b:4 -N 2 -n 5 p", want: "5 ranks wanted, but -N or ppr allows 4"},
		{line: "-H a:4,b:1 -N 2 p", want: "puts 2 ranks on b, which has 1 free slot"},
		{line: "-H a,b --map-by seq -n 3 p", want: "the list has 2 lines"},
		{line: "-H a:2 -n 2 p : -n 1 q", want: "program 2 of 2, after 2 ranks: 1 rank wanted"},
		{line: "-H a:2 -n 2 p : q", want: "no slot is left"},
		{line: "p : -n 1 q", want: "p has no count"},
		{line: "-H a:1048576,b p", want: "the limit is 1048576"},
		{line: "-n 3 --map-by :PE=3 p", want: "too few cores to give each rank 3: its node has 8 cores"},
		{line: "--map-by ppr:1:socket:PE=5 p", want: "its package has 4 cores"},
		{line: "--map-by :PE=2 --bind-to socket p", want: "drop one of them"},
		{line: "-n 9 --bind-to core:no-overload p", want: "more ranks than cores"},
		{line: "--bind-to core p", topology: unbindable, want: "cannot bind"},
		{line: "-H n[1-131072] --app f", file: strings.Repeat("-n 1 p\n", 129), want: "129 programs"},
		{line: "--cpu-set 8 p", want: "there is no core 8"},
		{line: "-n 2 --stdin 2 p", want: "--stdin 2: the job's ranks are 0 to 1"},
		{line: "--stdin 8 p", want: "the job's ranks are 0 to 7"},
		{line: "--mca rmaps_base_mapping_policy ndoe p", want: `rmaps_base_mapping_policy = "ndoe" (command line): unknown mapping`},
		{line: "--rankfile f p", file: "rank 1=a slot=0", want: "f has no line for rank 0"},
		{line: "--rankfile f p", file: "rank 0=a slot=0\nrank 0=a slot=1", want: "f:2: rank 0 was placed on line 1"},
		{line: "--rankfile f p", file: "rank 0=a slot", want: "f:1: "},
		{line: "--rankfile f p", file: "rank 0=a,b slot=0", want: "not one host"},
		{line: "--rankfile f p", file: "rank 0=a slot=2:0", want: "a: rank 0, slot=2:0: the host has only 2 packages"},
		{line: "--rankfile f p", file: "rank 0=a slot=0:4", want: "there is no core 4"},
		{line: "--map-by rankfile p", want: "needs a file"},
		{line: "--map-by core:file=f p", want: "belongs to another mapping"},
		{line: "--map-by rankfile:file=No,Such p", want: "open No,Such"},
		{line: "-H a:8 --map-by :PE=9 p", want: "too few cores to give each rank 9"},
		{line: "-H a:2 -n 3 --map-by :PE=2 p", want: "the hosts have 2 free slots"},
		{line: fiveNodes + "-H +n5 p", want: "there is no host +n5"},
		{line: fiveNodes + "-H n1,+e:5 p", want: "too few unused hosts left: 4"},
		{line: "-H a,^a p", want: "every host is excluded"},
		{line: "-rf f p", file: "rank 0=+e slot=0", want: "not one host"},
		{line: "-rf f p", file: "rank 0=a slot=0 rank 1=a slot=1", want: "does not have the form"},
		{line: "--rtos recoverable p", want: "recovery from a failure is not supported"},
		{line: "--with-ft ulfm p", want: "recovery from a failure is not supported"},
		{line: "--rtos stop-in-init p", want: "attaching a debugger is not supported"},
		{line: "--rtos fwd-env=maybe p", want: `unknown value "maybe"`},
		{line: "--display map:parseable p", want: "XML"},
		{line: "--forward-signals none p", want: "choosing the signals"},
		{line: "MPIEXEC_TIMEOUT=soon p", want: `MPIEXEC_TIMEOUT: "soon" is not a time`},
		{line: "--tune missing p", want: "--tune: open missing"},
		{line: "--tune f p", file: "nonsense", want: "--tune: f:1: "},
		{line: "--mca mca_base_env_list =1 p", want: "mca_base_env_list"},
		{line: "--mca mca_base_env_list_delimiter ;; p", want: "one character"},
		{line: "--mca rmaps_base_oversubscribe maybe p", want: "rmaps_base_oversubscribe"},
	} {
		_, stdout, _, err := e.prepare(t, "--do-not-launch")
		require.ErrorContains(t, err, e.want, e.line)
		require.Empty(t, stdout)
	}
}

func TestDisplay(t *testing.T) {
	e := example{line: "--hostfile f --display-allocation --do-not-launch -n 1 ./p : -n 1 --bind-to none ./q", file: "a slots=2 max_slots=3\nb:1", topology: twoThreads}
	_, stdout, _, err := e.prepare(t)
	require.NoError(t, err)
	require.Equal(t, `host a: 2 slots (at most 3)
host b: 1 slot
host a: 2 slots (at most 3), 2 ranks
  rank 0: app 0 (./p), bound to package 0, core 0 (CPUs 0,2)
  rank 1: app 1 (./q), not bound
host b: 1 slot, 0 ranks
No host was contacted: each is taken to have the processors of this machine.
`, stdout)
}

func TestOnlyNeededHostsAreContacted(t *testing.T) {
	for hostfile, want := range map[string]string{"a:0\nb:1\nc:1\nd:1": "b c", "a:0\nb:1\nc\nd": "b c d"} {
		j, _, _, err := example{line: "--hostfile f -n 2 p", file: hostfile}.prepare(t)
		require.NoError(t, err)
		var names []string
		var hostInfos [][]byte
		for _, h := range j.Hosts {
			names, hostInfos = append(names, h.Name), append(hostInfos, j.DescribeHost())
		}
		require.Equal(t, want, strings.Join(names, " "))
		ranks, err := j.Place(hostInfos)
		require.NoError(t, err)
		require.Equal(t, []string{"b", "c"}, []string{names[ranks[0].Host], names[ranks[1].Host]})

		hostInfos[0] = []byte("{}")
		_, err = j.Place(hostInfos)
		require.ErrorContains(t, err, "b did not describe its processors")
	}
}

func TestLargeJob(t *testing.T) {
	const hosts = 1024
	_, stdout, _, err := example{line: "--do-not-launch --map-by node -H n[1-" + strconv.Itoa(hosts) + "]:8 p"}.prepare(t)
	require.NoError(t, err)
	require.Contains(t, stdout, "host n1024: 8 slots, 8 ranks\n  rank 1023: ")
	require.Equal(t, 8*hosts, strings.Count(stdout, "  rank "))
}
