package tcp

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/tcpconn"
)

// With agentVariable set to 0 or 1, the test binary is that rank of a job on two hosts. It obeys
// lines on its standard input, and prints what happens.
const agentVariable = "TCPLINK_TEST_AGENT"

const agentTimeout = 3 * time.Second

func runAgent() {
	rank, _ := strconv.Atoi(os.Getenv(agentVariable))
	r := newTestRank(rank, 2, new(sync.Map))
	r.distant = true
	go func() {
		for event := range r.events {
			fmt.Println(event)
		}
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch command, argument, _ := strings.Cut(lines.Text(), " "); command {
		case "open":
			r.events <- r.openAsAgent(argument)
		case "start":
			theirs, _ := hex.DecodeString(argument)
			r.modex.Store(1-rank, theirs)
			r.start()
			r.events <- "started"
		case "send":
			r.send(1-rank, []byte(argument))
		case "flood":
			r.send(1-rank, ballastOf(1000)...)
		case "state":
			r.engine.Lock()
			link := r.mesh.source.links[1-rank]
			r.events <- fmt.Sprintf("%s blocked=%v", link.remote, link.blocked)
			r.engine.Unlock()
		}
	}
}

// openAsAgent takes interfaces to include, or after ^ to exclude, and returns the modex entry.
func (r *testRank) openAsAgent(interfaces string) string {
	config := testConfig
	config.Timeout, config.Ports = agentTimeout, tcpconn.PortRange{First: 5000, Count: 1}
	interfaces, config.Interfaces.Exclude = strings.CutPrefix(interfaces, "^")
	config.Interfaces.Entries, config.Interfaces.Name = strings.Fields(interfaces), "interfaces"
	var err error
	if r.mesh, err = Open(r, config); err != nil {
		return "error: " + err.Error()
	}
	ours, _ := r.Get(r.rank, "")
	return hex.EncodeToString(ours)
}
