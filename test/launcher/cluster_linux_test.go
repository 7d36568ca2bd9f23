package launcher

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

const patience = 30 * time.Second

// A cluster is a head and two hosts, h1 and h2, on a network of their own. No name resolves.
type cluster struct {
	dir   string // All machines share this folder.
	head  *machine
	hosts [2]*machine
	env   []string // Commands on the head get it.
}

// A machine lives as long as its first process, whose end kills all the others.
type machine struct {
	name, address string
	pid           int
}

func newCluster(t *testing.T, tools ...string) *cluster {
	testenv.NeedLong(t, "builds a cluster of namespaces")
	testenv.NeedTools(t, append(tools, "ip", "nsenter", "mount", "hostname")...)
	t.Parallel()
	c := &cluster{dir: t.TempDir(), head: newMachine(t, "head", "10.77.0.254")}
	c.head.sh(t, "ip link add br0 type bridge; ip addr add 10.77.0.254/24 dev br0; ip link set br0 up")
	for i := range c.hosts {
		m := newMachine(t, fmt.Sprint("h", i+1), fmt.Sprint("10.77.0.", i+1))
		c.hosts[i] = m
		// Only this test's view has the numbers of both machines' processes.
		cable := exec.Command("nsenter", "--net", "--target", strconv.Itoa(c.head.pid), "ip", "link", "add", m.name,
			"master", "br0", "up", "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(m.pid))
		out, err := cable.CombinedOutput()
		require.NoError(t, err, "%s", out)
		// Like hosts that run Docker, both have a bridge with the same useless address.
		m.sh(t, "ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up; "+
			"ip addr add "+m.address+"/24 dev eth0; ip link set eth0 up")
	}
	return c
}

func newMachine(t *testing.T, name, address string) *machine {
	first := exec.Command("sh", "-ec", "mount --make-rprivate /; mount -t proc proc /proc; mount -t tmpfs tmpfs /run; "+
		"echo 127.0.0.1 localhost >/run/hosts; mount --bind /run/hosts /etc/hosts; "+
		"echo hosts: files >/run/nsswitch; mount --bind /run/nsswitch /etc/nsswitch.conf; "+
		"mount -t tmpfs tmpfs /dev/shm; hostname "+name+"; ip link set lo up; echo up; cat; true")
	first.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	var stderr strings.Builder
	first.Stderr = &stderr
	power := value(first.StdinPipe()) // It closes even if the test crashes.
	up := value(first.StdoutPipe())
	if err := first.Start(); err != nil {
		testenv.Missing(t, "making namespaces needs root: "+err.Error())
	}
	t.Cleanup(func() { power.Close(); _ = first.Wait() })
	if _, err := fmt.Fscanln(up, new(string)); err != nil {
		_ = first.Wait()
		testenv.Missing(t, "cannot set up a host: "+stderr.String())
	}
	return &machine{name, address, first.Process.Pid}
}

func (m *machine) enter(args ...string) []string {
	return append([]string{"nsenter", "--net", "--uts", "--pid", "--mount", "--target", strconv.Itoa(m.pid)}, args...)
}

func (m *machine) command(args ...string) *exec.Cmd {
	args = m.enter(args...)
	return exec.Command(args[0], args[1:]...)
}

func (m *machine) sh(t *testing.T, script string) {
	t.Helper()
	out, err := m.command("sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s: %s: %s", m.name, script, out)
}

// serve starts a server, and shows its log if the test fails.
func (c *cluster) serve(t *testing.T, m *machine, args ...string) {
	log := filepath.Join(c.dir, m.name+"-"+filepath.Base(args[0])+".log")
	start := m.command(append([]string{"sh", "-c", `"$@" >"$0" 2>&1 &`, log}, args...)...)
	start.Env = append([]string{"PATH=" + os.Getenv("PATH")}, c.env...)
	require.NoError(t, start.Run())
	t.Cleanup(func() {
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("%s:\n%s", filepath.Base(log), text[max(0, len(text)-600):])
		}
	})
}

func (c *cluster) write(t *testing.T, name string, lines ...string) string {
	return fixture.Write(t, filepath.Join(c.dir, name), strings.Join(lines, "\n")+"\n")
}

// onHead returns a command for the head.
func (c *cluster) onHead(args ...string) testjob.Command {
	return testjob.Command{Args: c.head.enter(args...), Env: c.env, Limit: 2 * patience}
}

// await waits until a command on the head prints want.
func (c *cluster) await(t *testing.T, want string, args ...string) {
	t.Helper()
	require.Eventually(t, func() bool {
		probe := c.head.command(args...)
		probe.Env = append(os.Environ(), c.env...)
		out, _ := probe.Output()
		return strings.TrimSpace(string(out)) == want
	}, patience, 50*time.Millisecond, "%q never printed %q", args, want)
}

// processes returns the machine's own numbers for the live processes that run one of programs,
// oldest first.
func (m *machine) processes(programs ...string) (pids []string) {
	for _, file := range value(filepath.Glob(fmt.Sprintf("/proc/%d/root/proc/[0-9]*/cmdline", m.pid))) {
		line, _ := os.ReadFile(file)
		if name, _, _ := strings.Cut(string(line), "\x00"); slices.Contains(programs, filepath.Base(name)) {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	slices.SortFunc(pids, func(a, b string) int { return value(strconv.Atoi(a)) - value(strconv.Atoi(b)) })
	return pids
}

// kill sends SIGKILL to the processes of a program on this machine.
func (m *machine) kill(t *testing.T, program string) {
	t.Helper()
	pids := m.processes(program)
	require.NotEmpty(t, pids, "no %s on %s", program, m.name)
	m.sh(t, "kill -KILL "+strings.Join(pids, " ")+" || true") // One may take the others with it.
}

// requireClean waits for all that a job has started to be gone.
func (c *cluster) requireClean(t *testing.T) {
	t.Helper()
	for _, m := range []*machine{c.head, c.hosts[0], c.hosts[1]} {
		require.Eventually(t, func() bool {
			return len(m.processes("mpirun", "checked", "failing", "saving", "ssh", "srun")) == 0
		}, patience, 10*time.Millisecond, "processes are left on %s", m.name)
		require.Empty(t, value(os.ReadDir(fmt.Sprintf("/proc/%d/root/dev/shm", m.pid))))
	}
}

// unplug cuts h2's link, without a word to either end.
func (c *cluster) unplug(t *testing.T) (plugIn func()) {
	c.head.sh(t, "ip link set h2 nomaster")
	return func() { c.head.sh(t, "ip link set h2 master br0") }
}

// startSSH starts sshd on both hosts, and returns an ssh that logs in to them by name.
func (c *cluster) startSSH(t *testing.T) string {
	c.head.sh(t, "cd "+c.dir+"; for key in host id; do ssh-keygen -q -t ed25519 -N '' -f $key; done; echo \"* $(cat host.pub)\" >known")
	c.write(t, ".bashrc", "printf 'Welcome to the cluster'")
	server := c.write(t, "sshd_config", "HostKey "+c.dir+"/host", "AuthorizedKeysFile "+c.dir+"/id.pub", "StrictModes no",
		"UsePAM no", "PasswordAuthentication no", "PidFile none", "SetEnv HOME="+c.dir+" TMPDIR=/dev/shm")
	client := []string{"IdentityFile " + c.dir + "/id", "IdentitiesOnly yes", "IdentityAgent none",
		"UserKnownHostsFile " + c.dir + "/known", "KexAlgorithms curve25519-sha256"}
	for _, m := range c.hosts {
		m.sh(t, "mkdir /run/sshd")
		c.serve(t, m, value(exec.LookPath("sshd")), "-D", "-e", "-f", server, "-o", "ListenAddress="+m.address)
		client = append(client, "Host "+m.name, "HostName "+m.address)
	}
	ssh := c.write(t, "ssh", "#!/bin/sh", "exec "+value(exec.LookPath("ssh"))+" -F "+c.write(t, "ssh_config", client...)+` "$@"`)
	for _, m := range c.hosts {
		c.await(t, m.name, "sh", "-c", ssh+" "+m.name+" hostname | tail -c 3")
	}
	return ssh
}

// startSlurm gives each host the hardware that a line of slurm.conf describes.
func (c *cluster) startSlurm(t *testing.T, hardware string, settings ...string) {
	socket := c.dir + "/munge.socket"
	config := []string{"ClusterName=test", "SlurmctldHost=head(" + c.head.address + ")", "SlurmUser=root",
		"AuthInfo=socket=" + socket, "StateSaveLocation=/run/state", "SlurmdSpoolDir=/run/spool",
		"ProctrackType=proctrack/linuxproc", "SlurmdParameters=config_overrides", "SelectType=select/cons_tres",
		"SelectTypeParameters=CR_CPU", "SchedulerParameters=sched_min_interval=0,batch_sched_delay=0"}
	config = append(config, settings...)
	for _, m := range c.hosts {
		config = append(config, "NodeName="+m.name+" NodeAddr="+m.address+" "+hardware)
	}
	c.write(t, "cgroup.conf", "CgroupPlugin=cgroup/v1")
	c.env = []string{"SLURM_CONF=" + c.write(t, "slurm.conf", append(config, "PartitionName=p Nodes=h[1-2] Default=YES State=UP")...)}

	c.head.sh(t, "mkdir /run/state; mungekey --create --keyfile=/run/key")
	// munged wants every folder above its socket to be open to all users, of whom there is one here.
	c.serve(t, c.head, "munged", "--foreground", "--force", "--key-file=/run/key", "--socket="+socket,
		"--pid-file=/run/munged.pid", "--seed-file=/run/seed")
	c.await(t, "up", "sh", "-c", "test -S "+socket+" && echo up")
	c.serve(t, c.head, "slurmctld", "-D", "-c")
	for _, m := range c.hosts {
		m.sh(t, "mkdir /run/spool")
		c.serve(t, m, "slurmd", "-D")
	}
	c.await(t, "2", "sinfo", "--noheader", "--states=idle", "--format=%D")
}
