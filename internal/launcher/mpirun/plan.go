package mpirun

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/topology"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/mca"
)

// describeHost describes this machine to a launcher's planner.
func describeHost() []byte {
	report, _ := json.Marshal(placement.Hardware{Topology: topology.Discover(), Machine: cpu.Kernel(), Quota: quota()})
	return report
}

// quota returns the cgroup's CPU limit, which the Go runtime has read unless it was told a number. It is 0 or at least 2.
func quota() int {
	if procs := runtime.GOMAXPROCS(0); os.Getenv("GOMAXPROCS") == "" && procs < runtime.NumCPU() {
		return procs
	}
	return 0
}

// A planner places a job's ranks once the hosts have described themselves.
type planner struct {
	*invocation
	command *cmdline.Command
	params  *mca.Params
	request placement.Request
	needed  []int // These hosts of the request take part in the launch.
}

// newPlanner refuses all that can be refused without asking any host.
func (in *invocation) newPlanner(c *cmdline.Command, params *mca.Params) (*planner, error) {
	request, err := in.newRequest(c, params)
	if err != nil {
		return nil, err
	}
	needed, size, err := placement.Needed(request)
	if err != nil {
		return nil, err
	}
	p := &planner{invocation: in, command: c, params: params, request: request, needed: needed}
	if size > 0 {
		return p, p.checkStdin(size)
	}
	return p, nil
}

func (p *planner) checkStdin(size int) error {
	for _, rank := range p.command.StdinTo {
		if rank >= size {
			return fmt.Errorf("--stdin %d: the job's ranks are 0 to %d", rank, size-1)
		}
	}
	return nil
}

// onThisMachine reports whether a host has the launcher's own processors.
func (p *planner) onThisMachine(host int) bool {
	return p.request.Local[host] || launcher.Pretends(p.params)
}

// attach gives a job its hosts, and its ranks or the means to get them.
func (p *planner) attach(job *launcher.Job) (err error) {
	for _, i := range p.needed {
		h := p.request.Pool.Hosts[i]
		job.Hosts = append(job.Hosts, launcher.Host{Name: h.Name, User: h.User, Port: h.Port})
	}
	place := func(hostInfos [][]byte) ([]launcher.Rank, error) {
		hardware, err := p.hardware(hostInfos)
		if err != nil {
			return nil, err
		}
		plan, err := p.place(hardware)
		job.Universe = universe(plan)
		return p.ranks(plan), err
	}
	if p.request.Pool.Unstated {
		job.Ranks, err = place([][]byte{p.describeHost()})
		return err
	}
	job.Place, job.DescribeHost = place, p.describeHost
	return nil
}

// hardware decodes what the needed hosts said of themselves.
func (p *planner) hardware(hostInfos [][]byte) ([]placement.Hardware, error) {
	hardware := make([]placement.Hardware, len(p.request.Pool.Hosts))
	for i, host := range p.needed {
		if err := json.Unmarshal(hostInfos[i], &hardware[host]); err != nil || len(hardware[host].Topology.CPUs) == 0 {
			return nil, fmt.Errorf("%s did not describe its processors; is its mpirun the same as this one?", p.request.Pool.Hosts[host].Name)
		}
	}
	return hardware, nil
}

// dryRun shows the plan for hosts that are all like this machine.
func (p *planner) dryRun() error {
	var here placement.Hardware
	if err := json.Unmarshal(p.describeHost(), &here); err != nil {
		return err
	}
	hardware := make([]placement.Hardware, len(p.request.Pool.Hosts))
	for _, host := range p.needed {
		if hardware[host] = here; !p.onThisMachine(host) {
			hardware[host].Machine = ""
		}
	}
	_, err := p.place(hardware)
	if err == nil && slices.ContainsFunc(p.needed, func(host int) bool { return !p.onThisMachine(host) }) {
		fmt.Fprintln(p.stdout, "No host was contacted: each is taken to have the processors of this machine.")
	}
	return err
}

// place makes the plan and shows what the user asked to see of it.
func (p *planner) place(hardware []placement.Hardware) (placement.Plan, error) {
	plan, err := placement.Place(p.request, hardware)
	if err == nil {
		err = p.checkStdin(len(plan.Ranks))
	}
	if err != nil {
		return placement.Plan{}, err
	}
	c, d := p.command, display{p.command.Segments, p.request.Pool.Hosts, hardware, plan}
	if !c.Quiet {
		for _, notice := range plan.Notices {
			p.say("%s", notice)
		}
	}
	if c.DisplayCPUs {
		fmt.Fprint(p.stdout, d.processors(c.DisplayHosts))
	}
	if c.DisplayAllocation {
		fmt.Fprint(p.stdout, d.allocation())
	}
	if c.DisplayMap || p.request.Rules.DryRun || displayMap.In(p.params) {
		fmt.Fprint(p.stdout, d.jobMap())
	}
	if p.request.Rules.ReportBindings {
		for rank := range plan.Ranks {
			p.say("%s", d.bindingReport(rank))
		}
	}
	return plan, nil
}

func (p *planner) ranks(plan placement.Plan) []launcher.Rank {
	ranks := make([]launcher.Rank, len(plan.Ranks))
	for i, r := range plan.Ranks {
		host, _ := slices.BinarySearch(p.needed, r.Host)
		ranks[i] = launcher.Rank{Host: host, App: r.App, CPUs: r.CPUs}
	}
	return ranks
}

// universe is the number of slots, or of ranks if they are more.
func universe(plan placement.Plan) int {
	total := 0
	for _, slots := range plan.Slots {
		total += slots
	}
	return max(total, len(plan.Ranks))
}
