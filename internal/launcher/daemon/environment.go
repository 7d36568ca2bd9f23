package daemon

import (
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

type environment map[string]string

func (e environment) add(entries []string) {
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			e[name] = value
		}
	}
}

func (e environment) prepend(name, dir string) {
	e[name] = strings.TrimSuffix(dir+":"+e[name], ":")
}

func appEnvironment(inherited []string, spec *protocol.Spec, app int) environment {
	e := environment{}
	e.add(inherited)
	e.add(spec.Env)
	maps.DeleteFunc(e, func(name, _ string) bool { // These belong to a job that this one runs inside.
		return slices.Contains([]string{"PMI_PORT", "PMI_ID", "PMI_JOBID", "PMIX_NAMESPACE", frame.JoinedVar}, name)
	})
	e.add(spec.Apps[app].Env)
	for _, edit := range spec.Apps[app].Edits {
		edit.Apply(e)
	}
	if spec.Prefix != "" {
		e.prepend("PATH", filepath.Join(spec.Prefix, "bin"))
		e.prepend("LD_LIBRARY_PATH", filepath.Join(spec.Prefix, "lib"))
	}
	e[frame.HostVar] = spec.Host
	e["OMPI_COMMAND"] = filepath.Base(spec.Apps[app].Argv[0])
	e.number(spec.Node, frame.NodeVar)
	e.number(app, "OMPI_APPNUM")
	e.number(frame.PMIFD, "PMI_FD")
	e.number(frame.ControlFD, frame.ControlVar)
	e.number(spec.Size, "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
	e.number(len(spec.Ranks), "OMPI_COMM_WORLD_LOCAL_SIZE")
	e.number(spec.Universe, "OMPI_UNIVERSE_SIZE")
	e.number(len(spec.Apps), "OMPI_NUM_APP_CTX")
	return e
}

func (e environment) number(value int, names ...string) {
	for _, name := range names {
		e[name] = strconv.Itoa(value)
	}
}

// rankVariables differ from rank to rank: the first three give its rank, the others its index on its host.
var rankVariables = [...]string{
	"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK",
}

// shared returns the entries that are the same for all ranks.
func (e environment) shared() []string {
	entries := make([]string, 0, len(e))
	for name, value := range e {
		if !slices.Contains(rankVariables[:], name) && (name != "GOMAXPROCS" || value != "") {
			entries = append(entries, name+"="+value)
		}
	}
	slices.Sort(entries)
	return entries
}

// environ returns the entries for the rank that has index local on its host.
func (p *program) environ(r protocol.Rank, local int) []string {
	entries := slices.Clip(p.entries)
	for i, number := range [len(rankVariables)]int{r.Rank, r.Rank, r.Rank, local, local} {
		entries = append(entries, rankVariables[i]+"="+strconv.Itoa(number))
	}
	if p.env["GOMAXPROCS"] == "" {
		entries = append(entries, "GOMAXPROCS="+strconv.Itoa(processors(r, p.hostRanks)))
	}
	return entries
}

// processors returns the GOMAXPROCS of one of a host's ranks. With one P, a busy goroutine delays messages
// by 10 ms. But a rank among many on a core waits longer than that for its turn, and is then better off
// without the threads of a second P.
func processors(r protocol.Rank, ranks int) int {
	const manyOnACore = 8
	procs := runtime.GOMAXPROCS(0) // It heeds a container's limit.
	if ranks > manyOnACore*runtime.NumCPU() {
		return 1
	}
	if len(r.CPUs) > 0 {
		procs = min(procs, len(r.CPUs))
	}
	return max(procs, 2)
}

// UnderSlurm reports whether a process with this environment may be part of a Slurm job.
func UnderSlurm(environ []string) bool {
	return proc.Environ(environ).Get("SLURM_JOB_ID") != ""
}
