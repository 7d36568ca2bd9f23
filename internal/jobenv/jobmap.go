package jobenv

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/version"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

var pretendNodes = mca.List("mpi_pretend_nodes", nil,
	"treat ranks as if they were on these nodes, dealt out in order and again from the start: "+
		"a,b alternates, and a:3,b:1 puts three on a and one on b").
	Check(func(list []string) error { _, err := parsePretendNodes(list); return err }).Agreed()

// A procInfo is what a rank says about itself on joining.
type procInfo struct {
	Version string
	Host    string
	Network string
	Node    string
	Kernel  string
	CPUs    []int
	Quotas  []cpu.Quota
}

func (c *procInfo) fields(w *wire) {
	w.text(&c.Version)
	w.text(&c.Host)
	w.text(&c.Network)
	w.text(&c.Node)
	w.text(&c.Kernel)
	list(w, &c.CPUs, w.number)
	list(w, &c.Quotas, func(q *cpu.Quota) {
		w.number(&q.Cgroup)
		w.number(&q.MilliCPUs)
	})
}

// A jobMap says where each rank runs. Rank 0 makes it from every rank's procInfo.
type jobMap struct {
	Secret [32]byte
	NodeOf []int // It gives each rank's index in Nodes.
	Nodes  []node
}

type node struct {
	Host             string
	Network          int
	Kernel           int // It is the lowest rank under the same kernel.
	Oversubscription job.Oversubscription
}

func (r *jobMap) fields(w *wire) {
	w.block(&r.Secret)
	list(w, &r.NodeOf, w.number)
	list(w, &r.Nodes, func(n *node) {
		w.text(&n.Host)
		w.number(&n.Network)
		w.number(&n.Kernel)
		w.number((*int)(&n.Oversubscription))
	})
	if slices.ContainsFunc(r.NodeOf, func(node int) bool { return node < 0 || node >= len(r.Nodes) }) {
		w.broken = true
	}
}

func (r *jobMap) ranksOn(node int) (n int) {
	for _, other := range r.NodeOf {
		if other == node {
			n++
		}
	}
	return n
}

func (e *Env) exchangeLocality(params *mca.Params) error {
	conn := e.member.Conn
	mine := procInfo{Version: version.Number, Host: conn.Host(), Network: conn.Network(), CPUs: cpu.Allowed()}
	mine.Node = conn.Node() + ", user " + strconv.Itoa(os.Geteuid())
	if e.member.siblings == nil && conn.Size() > 1 {
		mine.Kernel, mine.Quotas = cpu.Kernel(), cpu.Quotas()
	}
	if e.member.siblings == nil && !canShareMemory() {
		mine.Node += fmt.Sprintf(", rank %d", e.rank)
	}
	if name := pretendNode(pretendNodes.In(params), e.rank); name != "" {
		mine.Node += ", pretending " + name
		mine.Host += "/" + name
	}
	answer, err := modex(e, "locality", &mine, func(procs []procInfo) ([]byte, error) {
		r, err := newJobMap(procs)
		return encode(&r), err
	})
	if err == nil {
		err = decodeFrom(answer, &e.jobMap, 0, "locality")
	}
	if err == nil && len(e.jobMap.NodeOf) != conn.Size() {
		return fmt.Errorf("rank 0 lists %d ranks, but the launcher %d", len(e.jobMap.NodeOf), conn.Size())
	}
	return err
}

func newJobMap(procs []procInfo) (r jobMap, err error) {
	networks, nodes := map[string]int{}, map[string]int{}
	for rank, c := range procs {
		if c.Version != procs[0].Version {
			return r, fmt.Errorf("rank 0 was built with Starling %s and rank %d with %s: build all programs of a job with one version",
				procs[0].Version, rank, c.Version)
		}
		if _, known := networks[c.Network]; !known {
			networks[c.Network] = len(networks)
		}
		if _, known := nodes[c.Node]; !known {
			nodes[c.Node] = len(r.Nodes)
			r.Nodes = append(r.Nodes, node{Host: c.Host, Network: networks[c.Network]})
		}
		r.NodeOf = append(r.NodeOf, nodes[c.Node])
	}
	r.markOversubscribed(procs)
	rand.Read(r.Secret[:])
	return r, nil
}

type pretendShare struct {
	name  string
	ranks int
}

func parsePretendNodes(list []string) ([]pretendShare, error) {
	shares := make([]pretendShare, len(list))
	for i, item := range list {
		name, count, counted := strings.Cut(item, ":")
		ranks, err := strconv.ParseInt(count, 10, 32)
		if !counted {
			ranks, err = 1, nil
		}
		if name == "" || err != nil || ranks < 1 {
			return nil, fmt.Errorf("%q is not NAME or NAME:RANKS, with at least 1 rank", item)
		}
		shares[i] = pretendShare{name, int(ranks)}
	}
	return shares, nil
}

// pretendNode returns the node that a valid list gives to a rank, or "" if the list is empty.
func pretendNode(list []string, rank int) string {
	shares, _ := parsePretendNodes(list)
	for i := 0; len(shares) > 0; i = (i + 1) % len(shares) {
		if rank -= shares[i].ranks; rank < 0 {
			return shares[i].name
		}
	}
	return ""
}
