package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A machine is a folder of scripts that stand in for launchers and compilers. It is all of PATH.
type machine struct {
	*testing.T
	root string
}

func newMachine(t *testing.T) machine {
	m := machine{t, filepath.Join(t.TempDir(), "a folder")}
	t.Setenv("PATH", m.path("ours")+":"+m.path("usr/bin"))
	t.Setenv("CC", "")
	t.Setenv("JOBS", m.path("jobs"))
	m.launcher("ours/mpirun", "mpirun (Starling) 1.0", "time=1")
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) script(name, body string) {
	require.NoError(m, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	require.NoError(m, os.WriteFile(m.path(name), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
}

// launcher logs its job, runs setTime, and prints $time for each workload.
func (m machine) launcher(name, banner, setTime string) {
	m.script(name, `[ "$1" = --version ] && { echo "`+banner+`"; exit; }
echo "$UCX_TLS ${0##*/} $*" >> "$JOBS"
`+setTime+`
echo "a warning on the way"
for arg; do case $arg in *:[0-9]*) echo "$arg $time";; esac; done`)
}

func (m machine) withOpenMPI(version, setTime string) {
	m.launcher("usr/bin/mpirun.openmpi", "mpirun (Open MPI) "+version, setTime)
	m.script("usr/bin/mpicc.openmpi", "")
}

func (m machine) withMPICH(setTime string) {
	m.launcher("usr/bin/mpiexec.hydra", "HYDRA build details:\n  Version:  4.0.2", setTime)
	m.script("usr/bin/mpicc.mpich", "")
}

// bench returns what it printed with runs of spaces as one. The prefixes hide the machine's real MPIs.
func (m machine) bench(args ...string) (status int, stdout, stderr string) {
	var out, log strings.Builder
	all := []string{"-bin", m.path("ours"), "-openmpi", m.path("usr"), "-mpich", m.path("usr")}
	status = run(m.Context(), append(all, args...), &out, &log)
	return status, regexp.MustCompile(" +").ReplaceAllString(out.String(), " "), log.String()
}

// jobs returns the logged command lines, without the folders of their programs.
func (m machine) jobs() []string {
	text, err := os.ReadFile(m.path("jobs"))
	require.NoError(m, err)
	var jobs []string
	for line := range strings.Lines(string(text)) {
		if from := strings.Index(line, "/"); from >= 0 {
			line = line[:from] + line[strings.LastIndex(line, "/")+1:]
		}
		jobs = append(jobs, strings.TrimSpace(line))
	}
	return jobs
}

func TestTableAndStatus(t *testing.T) {
	m := newMachine(t)
	m.withOpenMPI("5.0.1", `case "$*" in *"pml ucx"*) time=2;; *) time=1250;; esac`)
	m.withMPICH("time=1.25")

	status, out, log := m.bench("-rounds", "1", "small")
	require.Equal(t, 0, status, log)
	require.Regexp(t, `cores in use; \w+ \d.*; go1.*\nStarling 1.0, Open MPI 5.0.1, MPICH 4.0.2.\n`, out)
	require.Contains(t, out, "microseconds Open MPI ob1 Open MPI ucx MPICH Starling ratio target result\nsmall latency:8 1250 2.00 1.25 1.00 0.80 1.00\n")
	require.Contains(t, out, "is 0.80, the median 0.80, and the worst 0.80 (small latency:8).\nRows that miss their targets: 0 of 5.\n")

	status, out, _ = m.bench("tcp", "-rounds", "1", "-markdown")
	require.Equal(t, 1, status)
	require.Contains(t, out, "| target | result |\n| --- |"+strings.Repeat(" ---: |", 7)+"\n")
	require.Contains(t, out, "| tcp stream:8 | 1250 | 2.00 | - | 1.00 | 0.50 | 0.15 | missed |\n")
	require.True(t, strings.HasSuffix(out, "\nRows that miss their targets: 1 of 4.\n"), out)

	status, out, _ = m.bench("-rounds", "1", "tcp/stream:8", "app/halo:1024")
	require.Equal(t, 1, status)
	require.Contains(t, out, " result\ntcp stream:8 1250 2.00 - 1.00 0.50 0.15 missed\napp halo:1024 1250 2.00 1.25 1.00 0.80 1.00\n\n")
	require.Contains(t, out, "1 of 2.\nMissed: tcp stream:8 0.50.\n")
}

func TestContendersTakeTurnsWithTheirSettings(t *testing.T) {
	m := newMachine(t)
	t.Setenv("UCX_TLS", "")
	m.withOpenMPI("4.1.4", "time=1")
	m.withMPICH("time=1")
	m.bench("-rounds", "2", "threads", "tcp", "start", "crowded/barrier:0", "app-odd/scan:65536", "app-tcp-crowded/halo:32768", "tls/stream:8")

	const (
		ompi      = "mpirun.openmpi --allow-run-as-root -np 2 "
		ucx       = "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any peer-openmpi"
		yield     = "--mca mpi_yield_when_idle 1 "
		tcp       = "--mca btl self,tcp --mca btl_tcp_if_include " + loopbackInterface
		threaded  = " latency_th:1 latency_th:8 rate_th:8"
		streaming = " latency:8 latency:1048576 stream:8"
	)
	jobs := m.jobs()[3:] // after a trial of each peer
	require.Equal(t, []string{
		"sm,self " + ompi + yield + "--mca pml ob1 --mca btl self,vader peer-openmpi" + threaded,
		"mpirun -np 2 mpibench" + threaded,
		"sm,self " + ompi + yield + ucx + threaded,
	}, jobs[:3])
	require.Equal(t, jobs[:3], jobs[3:6])
	require.Equal(t, []string{
		"tcp,self " + ompi + "--mca pml ob1 " + tcp + " peer-openmpi" + streaming,
		"mpirun -np 2 " + tcp + " --mca mpi_pretend_nodes n0,n1 mpibench" + streaming,
		"tcp,self " + ompi + ucx + streaming,
	}, jobs[6:9])
	require.Equal(t, jobs[6:9], jobs[9:12], "the second round comes before the fourth workload")
	require.Equal(t, "tcp,self "+ompi+ucx+" stream:1048576", jobs[14])
	require.Equal(t, []string{"sm,self mpiexec.hydra -n 2 -bind-to core peer-mpich", "sm,self mpiexec.hydra -n 2 -bind-to core peer-mpich",
		"sm,self mpiexec.hydra -n 32 peer-mpich", "sm,self mpiexec.hydra -n 32 peer-mpich"},
		slices.DeleteFunc(slices.Clone(jobs), func(job string) bool { return !strings.Contains(job, "mpich") }))
	require.Subset(t, jobs, []string{
		"mpirun -np 32 --oversubscribe mpibench",
		"mpirun -np 8 --oversubscribe mpibench barrier:0",
		"mpirun -np 5 --oversubscribe mpibench scan:65536",
		"mpirun -np 6 --oversubscribe " + tcp + " --mca mpi_pretend_nodes n0,n1,n2,n3,n4,n5 mpibench halo:32768",
		"mpirun -np 2 " + tcp + " --mca mpi_pretend_nodes n0,n1 --mca btl_tcp_encrypt always mpibench stream:8",
		"tcp,self " + ompi + "--mca pml ob1 " + tcp + " peer-openmpi stream:8",
	})
}

func TestRatioPairsRoundsWithThePeerOfLeastMedian(t *testing.T) {
	// The medians of a and b are 5 and 4, though a has the least time and the least mean.
	ratio, ok := result{starlingName: {3, 1, 10}, "a": {1, 5, 6}, "b": {2, 4, 20}}.ratio()
	require.True(t, ok)
	// It is the median of 3/2, 1/4 and 10/20. The medians' ratio is 3/4, and each round's fastest peer gives 10/6.
	require.Equal(t, 0.5, ratio)
	require.Equal(t, 2.5, median([]float64{9, 2, 1, 3}))
}

func TestSummary(t *testing.T) {
	var s score
	for i, ours := range []float64{1, 54, 4} { // The ratios are 1/4, 27/2 and 1, whose product is 1.5 cubed.
		s.judge(fmt.Sprint("row ", i), result{starlingName: {ours}, "a": {4}}, 1)
	}
	require.Equal(t, "The geometric mean of the ratios is 1.50, the median 1.00, and the worst 13.50 (row 1).\n"+
		"Rows that miss their targets: 1 of 3.", s.String())
}

func TestTargetsNameWhatExists(t *testing.T) {
	groups, err := parseTargets(targets)
	require.NoError(t, err)
	for name := range settings {
		require.NotEqual(t, -1, indexOfGroup(groups, name), name)
	}
	onFile := regexp.MustCompile(`^(read|write)_(block|cube|records)_(all|alone)$`)
	for _, g := range groups {
		for _, workload := range g.workloads {
			name, _, _ := strings.Cut(workload, ":")
			require.True(t, g.start || onFile.MatchString(name) || strings.Contains(string(peerSource), "ENTRY("+name+")"), workload)
		}
	}
}

func TestPeersThatCannotRunAreLeftOut(t *testing.T) {
	m := newMachine(t)
	m.withOpenMPI("5.0.1", `case "$*" in *"pml ucx"*) echo "no such pml" >&2; exit 3;; esac
case "$*" in *latency_th*) [ -e "$JOBS.once" ] && exit 4; : > "$JOBS.once";; esac; time=2`)
	status, out, log := m.bench("-rounds", "2", "small", "threads")
	require.Equal(t, 0, status, log)
	require.Regexp(t, `leaving out Open MPI ucx: exit status 3\n.*--mca pml ucx.*\n    no such pml\n`, log)
	require.Contains(t, log, "leaving out MPICH: its launcher is not in "+m.path("usr/bin"))
	require.Contains(t, log, "leaving out Open MPI ob1 from threads latency_th:1 latency_th:8 rate_th:8: exit status 4")
	require.Contains(t, out, "threads rate_th:8 - 1.00 - 0.30 no peer\n")
	require.Contains(t, out, "0 of 5. No peer ran 3 more.")

	status, _, log = m.bench("threads")
	require.Equal(t, 1, status)
	require.Contains(t, log, "nothing was compared")
}

func TestStarlingMustRun(t *testing.T) {
	m := newMachine(t)
	m.withMPICH("time=1")
	m.launcher("ours/mpirun", "", "time=NaN")
	status, _, log := m.bench("small")
	require.Equal(t, 1, status)
	require.Contains(t, log, "Starling failed in small: it printed no time for latency:8")

	status, out, _ := m.bench("-bin", "", "-peers-only", "-rounds", "1", "small")
	require.Equal(t, 0, status)
	require.Contains(t, out, "microseconds MPICH\nsmall latency:8 1.00\n")
}

func TestStarlingIsNoPeer(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"mpirun", "mpiexec"} {
		m.launcher("usr/bin/"+name, name+" (Starling) 1.0", "time=1")
	}
	m.script("usr/bin/mpicc", "")
	status, out, log := m.bench()
	require.Equal(t, 1, status)
	require.Empty(t, out)
	require.Contains(t, log, "apt install")
}

func TestPeerIsFoundOnPathBehindStarling(t *testing.T) {
	m := newMachine(t)
	m.launcher("usr/bin/mpirun", "mpirun (Open MPI) 5.0.1", "")
	m.script("usr/bin/mpicc", "")
	found, err := libraries[0].install(t.Context(), "", t.TempDir())
	require.NoError(t, err)
	require.Equal(t, m.path("usr/bin/mpirun"), found.launcher)
}

func TestPrefixIsCompiledWithoutItsWrapper(t *testing.T) {
	m := newMachine(t)
	m.launcher("opt/bin/mpiexec", "HYDRA build details:\n Version: 5.0.2", "")
	m.script("opt/bin/mpicc", "echo no such compiler >&2; exit 1")
	_, err := libraries[1].install(t.Context(), m.path("opt"), t.TempDir())
	require.ErrorContains(t, err, "are its headers installed?")
	require.ErrorContains(t, err, "no such compiler")

	m.script("opt/include/mpi.h", "")
	m.script("usr/bin/cc", `printf '%s\n' "$@" > "$4"`)
	found, err := libraries[1].install(t.Context(), m.path("opt"), t.TempDir())
	require.NoError(t, err)
	args, err := os.ReadFile(found.program)
	require.NoError(t, err)
	require.Subset(t, strings.Split(string(args), "\n"), []string{"-O2", "-I" + m.path("opt/include"), "-Wl,-rpath," + m.path("opt/lib")})
}

func TestBadArguments(t *testing.T) {
	m := newMachine(t)
	for args, want := range map[string]string{
		"smal":                `no group is named "smal"; there are small, bulk, coll, threads, crowded, tcp, start`,
		"tls/halo:8":          `tls has no workload "halo:8"; it has latency:8, latency:1048576, stream:8`,
		"-rounds 0":           "-rounds must be at least 1",
		"-peers-only":         "takes no -bin",
		"-sweep x small":      "a sweep takes no group",
		"-sweep x -largest 0": "-largest must be from 1 to 67108864",
		"-largest 8":          "-sweep FOLDER",
		"-fast":               "not defined: -fast",
	} {
		status, _, log := m.bench(strings.Fields(args)...)
		require.Equal(t, 2, status, args)
		require.Contains(t, log, want)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{targets, "a b 0", "a b c d", "a b 1\na b 2", "latency:8 0.25\r\n", "latency:8 Inf"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		groups, _ := parseTargets(text)
		for _, g := range groups {
			require.Len(t, g.targets, len(g.workloads))
		}
		if times, err := parseTimes(text, []string{"latency:8"}); err == nil {
			require.Regexp(t, `^[\d.]+$`, figure(times[0]))
		}
	})
}
