package tcp

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// An agent is a rank in a network namespace of its own, which ends with it.
type agent struct {
	t       *testing.T
	process *os.Process
	input   io.Writer
	events  chan string
}

func newAgent(t *testing.T, rank int) *agent {
	for _, tool := range []string{"ip", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil || os.Geteuid() != 0 {
			testenv.Missing(t, "network namespaces need root, ip and nsenter")
		}
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), fmt.Sprint(agentVariable, "=", rank))
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, "cannot make a network namespace: "+err.Error())
	}
	a := &agent{t, cmd.Process, input, make(chan string, 100)}
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			a.events <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return a
}

func (a *agent) ip(commands ...string) {
	cmd := exec.Command("nsenter", "--net", "--target", fmt.Sprint(a.process.Pid), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	output, err := cmd.CombinedOutput()
	require.NoError(a.t, err, string(output))
}

func (a *agent) tell(command string) { fmt.Fprintln(a.input, command) }
func (a *agent) next() string        { return next(a.t, a.events) }

func (a *agent) ask(command string) string {
	a.tell(command)
	return a.next()
}

func (a *agent) signal(s syscall.Signal) { require.NoError(a.t, a.process.Signal(s)) }

// flood sends far more than the kernels hold, and returns when they are full.
func (a *agent) flood() {
	a.tell("flood")
	for start := time.Now(); !strings.HasSuffix(a.ask("state"), "blocked=true"); {
		require.Less(a.t, time.Since(start), patience)
	}
}

// twoHosts joins two namespaces by eth0, as 10.0.0.1 and fd00::1, and 10.0.0.2 and fd00::2. Each also
// has a bridge at 172.17.0.1, which comes first in its list of interfaces.
func twoHosts(t *testing.T) (a, b *agent) {
	a, b = newAgent(t, 0), newAgent(t, 1)
	for _, host := range []*agent{a, b} {
		host.ip("link set lo up", "link add docker0 type bridge", "addr add 172.17.0.1/16 dev docker0", "link set docker0 up")
	}
	a.ip(fmt.Sprint("link add eth0 type veth peer name eth0 netns ", b.process.Pid))
	for i, host := range []*agent{a, b} {
		host.ip(fmt.Sprintf("addr add 10.0.0.%d/24 dev eth0", i+1), fmt.Sprintf("addr add fd00::%d/64 dev eth0 nodad", i+1), "link set eth0 up")
	}
	return a, b
}

// introduce starts the ranks, and returns what b publishes.
func introduce(a, b *agent, interfaces string) string {
	entryOfA, entryOfB := a.ask("open "+interfaces), b.ask("open "+interfaces)
	require.Equal(a.t, "started", a.ask("start "+entryOfB))
	require.Equal(a.t, "started", b.ask("start "+entryOfA))
	data, err := hex.DecodeString(entryOfB)
	require.NoError(a.t, err, entryOfB)
	c, err := tcpconn.DecodeContact(data)
	require.NoError(a.t, err)
	return fmt.Sprint(c.Addresses)
}

func converse(a, b *agent) {
	a.tell("send ping")
	require.Equal(a.t, "from 0: ping", b.next())
	b.tell("send pong")
	require.Equal(a.t, "from 1: pong", a.next())
}

// eitherAddress is b's, as on a busy machine the second can overtake the first.
const eitherAddress = `(10.0.0.2|\[fd00::2\]):5000`

func connectedHosts(t *testing.T) (a, b *agent) {
	a, b = twoHosts(t)
	introduce(a, b, "")
	converse(a, b)
	return a, b
}

// swallow makes a's packets for an address vanish, as behind a firewall that drops them.
func (a *agent) swallow(addr string) {
	a.ip("neigh replace " + addr + " lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
}

func cutLink(a, b *agent) {
	for _, network := range []string{"10.0.0.", "fd00::"} {
		a.swallow(network + "2")
		b.swallow(network + "1")
	}
}

// The cases mostly wait, so they all run at once, whatever -parallel says.
func TestBetweenHosts(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, f func(t *testing.T)) { cases.Go(func() { t.Run(name, f) }) }

	for _, tc := range []struct{ interfaces, publishes, uses string }{
		{"", "[172.17.0.1 10.0.0.2 fd00::2]", eitherAddress},
		{"fd00::/64", "[fd00::2]", `\[fd00::2\]:5000`},
		{"^docker0 ::/0", "[10.0.0.2]", "10.0.0.2:5000"},
	} {
		run("interfaces "+tc.interfaces, func(t *testing.T) {
			a, b := twoHosts(t)
			require.Equal(t, tc.publishes, introduce(a, b, tc.interfaces))
			converse(a, b)
			require.Regexp(t, "^"+tc.uses+" blocked=false$", a.ask("state"))
		})
	}
	run("a choice that matches nothing", func(t *testing.T) {
		a, b := twoHosts(t)
		require.Regexp(t, "^error: interfaces = lo leaves host0 no address at which host1 could reach it; it has .*eth0 10.0.0.1/24", a.ask("open lo"))
		require.Regexp(t, "^notice: interfaces: ib0 matches nothing on host1", b.ask("open eth0 ib0"))
	})
	run("an address that is not published", func(t *testing.T) {
		a, b := twoHosts(t)
		entryOfA := a.ask("open")
		entryOfB, _ := strings.CutSuffix(b.ask("open fd00::/64"), "10fd000000000000000000000000000002")
		a.ask("start " + entryOfB + "040a000002")
		b.ask("start " + entryOfA)
		require.Contains(t, a.ask("send ping"), "tried 10.0.0.2:5000 (hung up")
	})
	run("the best address swallows packets", func(t *testing.T) {
		testenv.NeedLong(t, "waits for a timeout")
		a, b := twoHosts(t)
		a.swallow("10.0.0.2")
		introduce(a, b, "")
		converse(a, b)
		require.Equal(t, "[fd00::2]:5000 blocked=false", a.ask("state"))
		cutLink(a, b)
		require.Contains(t, a.next(), "lost 1: TCP connection with [fd00::2]:5000: ")
	})
	run("nothing connects", func(t *testing.T) {
		testenv.NeedLong(t, "waits for a timeout")
		a, b := twoHosts(t)
		b.ip("addr add 192.168.7.2/24 dev eth0")
		a.swallow("10.0.0.2")
		introduce(a, b, "^::/0")
		require.Equal(t, "lost 1: cannot connect by TCP: tried 10.0.0.2:5000 (no answer in 3s), "+
			"192.168.7.2:5000 (network is unreachable), 172.17.0.1:5000 (some job's rank 0 is there); "+
			"check the firewall and the choice of interfaces", a.ask("send ping"))
	})
	run("a killed peer", func(t *testing.T) {
		a, b := connectedHosts(t)
		b.signal(syscall.SIGKILL)
		require.Regexp(t, "^lost 1: TCP connection with "+eitherAddress, a.next())
	})
	for _, state := range []string{"idle", "sending", "waiting for room"} {
		run("a link cut while "+state, func(t *testing.T) { testCutLink(t, state) })
	}
	for _, state := range []string{"unconnected", "idle", "full"} {
		run("a peer stopped while "+state, func(t *testing.T) { testStoppedPeer(t, state) })
	}
}

// Left to itself, the kernel would try for a quarter of an hour or more.
func testCutLink(t *testing.T, state string) {
	testenv.NeedLong(t, "waits for a timeout")
	a, b := connectedHosts(t)
	if state == "waiting for room" {
		b.signal(syscall.SIGSTOP)
		a.flood()
	}
	cutLink(a, b)
	cut := time.Now()
	if state == "sending" {
		a.tell("send anyone there?")
	}
	require.Regexp(t, "^lost 1: TCP connection with "+eitherAddress+": (nothing has come for 3s|connection timed out)", a.next())
	t.Logf("noticed after %v", time.Since(cut))
}

func testStoppedPeer(t *testing.T, state string) {
	testenv.NeedLong(t, "waits for a minute")
	pause := time.Minute // By then the probes of a closed window are many timeouts apart.
	a, b := twoHosts(t)
	introduce(a, b, "")
	if state != "unconnected" {
		converse(a, b)
	}
	b.signal(syscall.SIGSTOP)
	switch state {
	case "unconnected":
		require.Regexp(t, "^notice: still waiting for rank 1 on host1, which may be stopped", a.ask("send first"))
		pause -= agentTimeout
	case "full":
		a.flood()
	}
	time.Sleep(pause)
	b.signal(syscall.SIGCONT)
	if state == "unconnected" {
		require.Equal(t, "from 0: first", b.next())
	}
	converse(a, b)
}
