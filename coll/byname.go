package coll

import (
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/job"
)

var kindsByName = map[string]Kind{"NeighborAllgather": NeighborAllgather, "NeighborAlltoall": NeighborAlltoall, "NeighborAlltoallv": NeighborAlltoallv}

func init() {
	for _, name := range []string{"Dup", "Split", "SplitShared", "CreateCart", "Sub", "CreateGraph", "AllocWindow", "NewWindow"} {
		kindsByName[name] = NewKind(name)
	}
}

func kindNamed(name string) Kind {
	if kind, ok := kindsByName[strings.Replace(name, "Ineighbor", "Neighbor", 1)]; ok {
		return kind
	}
	return Custom
}

// Do is RunFunc with the kind of that name.
func (q *Queue) Do(name string, f func(*Comm) error) error {
	return q.RunFunc(kindNamed(name), name, f)
}

// Go is Do without waiting.
func (q *Queue) Go(r *job.Request, name string, f func(*Comm) error) {
	q.start(r, &Call{Kind: kindNamed(name), Name: name}, f)
}

// RunIfNext is Join without the engine's lock.
func (q *Queue) RunIfNext(r *job.Request, generation uint64) {
	q.engine.Lock()
	q.Join(r, generation)
	q.engine.Unlock()
}

// DescribeRoot names the root of the oldest collective that waits.
func (q *Queue) DescribeRoot() string {
	if o := q.findWaiting(func(*operation) bool { return true }); o != nil && hasRoot(o.digester.own.kind) {
		return fmt.Sprintf(", with root %d", o.digester.own.root)
	}
	return ""
}
