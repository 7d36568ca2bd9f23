// Package testfabric runs jobs of package mpi for Starling's own tests, over each way in which ranks can talk.
package testfabric

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// A Fabric is a choice of components, with ranks as goroutines or as processes.
type Fabric struct {
	Name      string
	PML       string
	Processes bool
	Slow      bool     // Usual leaves it out.
	Params    []string // Each is name=value.
	UCX       string   // If the fabric needs UCX, it is the value of UCX_TLS.
}

// All returns every fabric.
func All() []Fabric {
	return []Fabric{
		{Name: "self", PML: "ob1"},
		{Name: "self-unbuffered", PML: "ob1", Params: []string{"pml_ob1_unexpected_limit=0"}},
		{Name: "vader-tiny", PML: "ob1", Params: []string{"btl=self,vader", "btl_vader_ring_size=4k"}},
		{Name: "vader", PML: "ob1", Processes: true, Params: []string{"btl=self,vader"}},
		{Name: "tcp", PML: "ob1", Processes: true, Params: []string{"btl=self,tcp"}},
		{Name: "vader+tcp", PML: "ob1", Processes: true, Slow: true, Params: []string{"mpi_pretend_nodes=a,b,a"}},
		{Name: "cm", PML: "cm", Processes: true, Params: []string{"mtl=psm2sim"}},
		{Name: "ucx", PML: "ucx", Processes: true, UCX: "sm"},
		{Name: "ucx-tcp", PML: "ucx", Processes: true, Slow: true, UCX: "tcp"},
	}
}

// AsProcesses returns the fabrics whose ranks are processes.
func AsProcesses() []Fabric {
	return slices.DeleteFunc(All(), func(f Fabric) bool { return !f.Processes })
}

// Usual leaves the slow ones of these fabrics to the long tests.
func Usual(fabrics []Fabric) []Fabric {
	return slices.DeleteFunc(fabrics, func(f Fabric) bool { return f.Slow && !testenv.Long() })
}

// Sample is Usual, but in a brief run it keeps only the first fabric and [testenv.OneOf] the others.
func Sample(t *testing.T, fabrics []Fabric) []Fabric {
	if fabrics = Usual(fabrics); !testenv.Brief() || len(fabrics) <= 2 {
		return fabrics
	}
	return []Fabric{fabrics[0], testenv.OneOf(t, fabrics[1:]...)[0]}
}

// Named returns the fabrics with these names.
func Named(names ...string) []Fabric {
	found := slices.DeleteFunc(All(), func(f Fabric) bool { return !slices.Contains(names, f.Name) })
	if len(found) != len(names) {
		panic("testfabric: not all of these exist: " + strings.Join(names, ", "))
	}
	return found
}

// Each runs a job on a Sample of all fabrics, each as a subtest.
func Each(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	On(t, Sample(t, All()), ranks, body, opts...)
}

// On runs a job on the given fabrics, each as a subtest.
func On(t *testing.T, fabrics []Fabric, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	for _, f := range fabrics {
		t.Run(f.Name, func(t *testing.T) { f.Run(t, ranks, body, opts...) })
	}
}

// Run runs a job on the fabric. The options outrank the fabric's own.
func (f Fabric) Run(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	if f.UCX != "" {
		testenv.UseUCX(t, f.UCX)
	}
	run := Run
	if f.Processes {
		run = RunProcs
	}
	run(t, ranks, body, append(f.Options(), opts...)...)
}

// Options returns the fabric's parameters.
func (f Fabric) Options() []mpi.Option {
	opts := []mpi.Option{mpi.WithParam("pml", f.PML)}
	for _, param := range f.Params {
		name, value, _ := strings.Cut(param, "=")
		opts = append(opts, mpi.WithParam(name, value))
	}
	return opts
}

// Mpirun returns the start of a command line that runs a job on the fabric.
func (f Fabric) Mpirun(t *testing.T, ranks int) []string {
	t.Helper()
	args := []string{"mpirun", "-np", strconv.Itoa(ranks), "-mca", "pml", f.PML}
	if f.UCX != "" {
		testenv.NeedUCX(t)
		args = append(args, "-x", "UCX_TLS="+f.UCX, "-x", "UCX_NET_DEVICES=lo")
	}
	for _, param := range f.Params {
		name, value, _ := strings.Cut(param, "=")
		args = append(args, "-mca", name, value)
	}
	return args
}
