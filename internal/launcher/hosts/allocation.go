package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/textfile"
)

// Allocation returns the hosts that Slurm, PBS, LSF or Grid Engine has given to this batch job.
// Outside one, the list is empty. heeds is asked about each system, by Open MPI's name for it.
func Allocation(getenv func(string) string, heeds func(system string) bool) (List, error) {
	switch {
	case cmp.Or(getenv("SLURM_JOB_ID"), getenv("SLURM_JOBID")) != "" && heeds("slurm"):
		return slurm(getenv)
	case getenv("PBS_NODEFILE") != "" && heeds("pbs"):
		return nodeFile("PBS_NODEFILE", getenv, func(words []string) (string, string) { return words[0], "1" })
	case getenv("PE_HOSTFILE") != "" && heeds("gridengine"):
		return nodeFile("PE_HOSTFILE", getenv, nameAndCount)
	case getenv("LSB_MCPU_HOSTS") != "" && heeds("lsf"):
		return lsf(getenv("LSB_MCPU_HOSTS"))
	}
	return List{}, nil
}

func slurm(getenv func(string) string) (List, error) {
	nodes := cmp.Or(getenv("SLURM_JOB_NODELIST"), getenv("SLURM_NODELIST"))
	if nodes == "" { // A container may be handed the job's id and nothing else.
		return List{}, nil
	}
	names, err := Expand(nodes)
	if err != nil {
		return List{}, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	slots, err := slurmSlots(getenv, len(names))
	if err != nil {
		return List{}, err
	}
	var l List
	for i, name := range names {
		if err := l.mention(Host{Name: name, Slots: Slots{Fixed: slots[i]}}); err != nil {
			return List{}, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
		}
	}
	return l, nil
}

// slurmSlots prefers the counts of tasks. Inside a step on fewer nodes they describe the step, and
// the job's CPUs must serve.
func slurmSlots(getenv func(string) string, nodes int) ([]int, error) {
	tasks, err := slurmCounts(getenv, "SLURM_TASKS_PER_NODE")
	if err != nil || len(tasks) == nodes {
		return tasks, err
	}
	cpus, err := slurmCounts(getenv, "SLURM_JOB_CPUS_PER_NODE")
	if err != nil {
		return nil, err
	}
	if len(cpus) != nodes {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST has %d nodes, but SLURM_TASKS_PER_NODE describes %d and SLURM_JOB_CPUS_PER_NODE %d",
			nodes, len(tasks), len(cpus))
	}
	if perTask, err := ParseNumber(getenv("SLURM_CPUS_PER_TASK"), 1, MaxSlots); err == nil {
		for i := range cpus {
			cpus[i] = max(cpus[i]/perTask, 1)
		}
	}
	return cpus, nil
}

// slurmCounts reads a variable such as "2(x3),1", which means 2 2 2 1.
func slurmCounts(getenv func(string) string, variable string) ([]int, error) {
	var counts []int
	for _, item := range strings.FieldsFunc(getenv(variable), func(r rune) bool { return r == ',' }) {
		count, repeat, repeats := strings.Cut(item, "(x")
		if !repeats {
			repeat = "1)"
		}
		repeat, closed := strings.CutSuffix(repeat, ")")
		n, errCount := ParseNumber(count, 0, MaxSlots)
		times, errRepeat := ParseNumber(repeat, 1, MaxHosts-len(counts))
		if errCount != nil || errRepeat != nil || !closed {
			return nil, fmt.Errorf("%s: %q is not a count such as 4 or 4(x2), for at most %d nodes", variable, item, MaxHosts)
		}
		counts = append(counts, slices.Repeat([]int{n}, times)...)
	}
	return counts, nil
}

// nodeFile reads the file that a variable names. entry picks a name and a count from a line.
func nodeFile(variable string, getenv func(string) string, entry func(words []string) (string, string)) (List, error) {
	path := getenv(variable)
	text, err := textfile.Read(path)
	if err != nil {
		return List{}, fmt.Errorf("%s: %w", variable, err)
	}
	var l List
	number := 0
	for line := range strings.Lines(text) {
		number++
		if words := strings.Fields(line); len(words) > 0 {
			if err := l.allocate(entry(words)); err != nil {
				return List{}, fmt.Errorf("%s: %s:%d: %w", variable, path, number, err)
			}
		}
	}
	if len(l.Hosts) == 0 {
		return List{}, fmt.Errorf("%s: %s names no host", variable, path)
	}
	return l, nil
}

func lsf(pairs string) (List, error) {
	var l List
	for pair := range slices.Chunk(strings.Fields(pairs), 2) {
		if err := l.allocate(nameAndCount(pair)); err != nil {
			return List{}, fmt.Errorf("LSB_MCPU_HOSTS: %w", err)
		}
	}
	return l, nil
}

func nameAndCount(words []string) (name, count string) {
	if len(words) > 1 {
		count = words[1]
	}
	return words[0], count
}

func (l *List) allocate(name, count string) error {
	if err := checkWord("host", name); err != nil {
		return err
	}
	n, err := ParseNumber(count, 0, MaxSlots)
	if err != nil {
		return fmt.Errorf("the slots of %s: %w", name, err)
	}
	return l.mention(Host{Name: name, Slots: Slots{Fixed: n}})
}
