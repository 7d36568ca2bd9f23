package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/bootstrap/pmi1"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

const shipChunk = 256 << 10

// begin starts the ranks, now that every host has answered.
func (l *launcher) begin() {
	placed, err := l.place()
	var orders [][]frame.Frame
	if err == nil {
		orders, err = l.startOrders(placed)
	}
	if err == nil {
		if err = l.sink.Expect(len(placed)); err != nil {
			err = fmt.Errorf("cannot create the output files: %w", err)
		}
	}
	if err != nil {
		l.fail(&cause{status: StatusFailed, text: err.Error()})
		return
	}
	var readers []int
	for number, p := range placed {
		r := &rank{number: number, host: l.hosts[p.Host], program: l.job.programName(p.App)}
		l.ranks, r.host.ranks = append(l.ranks, r), append(r.host.ranks, r)
		if l.job.readsStdin(number) && !l.inheritsStdin(number, p) {
			readers = append(readers, number)
		}
	}
	l.running = len(l.ranks)
	for i, h := range l.hosts {
		if len(h.ranks) == 0 {
			l.closeHost(h)
		}
		for _, order := range orders[i] {
			h.orders.Put(order)
		}
	}
	l.startInput(readers)
}

func (l *launcher) place() ([]Rank, error) {
	if l.job.Place == nil {
		return l.job.Ranks, l.job.checkRanks(l.job.Ranks)
	}
	hostInfos := make([][]byte, len(l.hosts))
	for i, h := range l.hosts {
		hostInfos[i] = h.hostInfo
	}
	ranks, err := l.job.Place(hostInfos)
	if err != nil {
		return nil, err
	}
	return ranks, l.job.checkRanks(ranks)
}

func (j *Job) checkRanks(ranks []Rank) error {
	if len(ranks) == 0 {
		return errors.New("the job has no ranks")
	}
	if last := slices.Max(j.stdinTo()); last >= len(ranks) {
		return fmt.Errorf("cannot send stdin to rank %d: the job has %d ranks", last, len(ranks))
	}
	for i, r := range ranks {
		if r.Host < 0 || r.Host >= len(j.Hosts) || r.App < 0 || r.App >= len(j.Apps) || len(j.Apps[r.App].Argv) == 0 {
			return fmt.Errorf("rank %d has no host or no program", i)
		}
	}
	return nil
}

// startOrders returns, for each host, the frames that start its ranks.
func (l *launcher) startOrders(placed []Rank) ([][]frame.Frame, error) {
	shares, nodes := make([][]protocol.Rank, len(l.hosts)), make([]int, len(placed))
	for number, p := range placed {
		nodes[number] = p.Host
		inherits := l.inheritsStdin(number, p)
		shares[p.Host] = append(shares[p.Host], protocol.Rank{
			Rank: number, App: p.App, CPUs: p.CPUs, Stdin: l.job.readsStdin(number) && !inherits, InheritsStdin: inherits})
	}
	common := l.commonSpec(nodes)
	programs := map[int][]frame.Frame{}
	orders := make([][]frame.Frame, len(l.hosts))
	for i, h := range l.hosts {
		spec := common
		spec.Host, spec.Node, spec.Ranks = h.Name, i, shares[i]
		if !h.local {
			spec.Prefix, spec.Env = l.job.Prefix, l.exported()
			for _, app := range l.job.shipped(shares[i]) {
				if programs[app] == nil {
					var err error
					if programs[app], err = l.pack(app, common.Dir); err != nil {
						return nil, fmt.Errorf("cannot copy the program to %s: %w", h.Name, err)
					}
				}
				orders[i] = append(orders[i], programs[app]...)
			}
		}
		data, err := spec.Encode()
		if err != nil {
			return nil, err
		} else if len(data) > frame.MaxData {
			return nil, fmt.Errorf("the arguments and variables for %s take %d bytes, over the limit of %d", h.Name, len(data), frame.MaxData)
		}
		orders[i] = append(orders[i], frame.Frame{Kind: protocol.Begin, Data: data})
	}
	return orders, nil
}

func (l *launcher) commonSpec(nodes []int) protocol.Spec {
	out := l.job.Output
	dir, _ := os.Getwd() // If it has been removed, ranks start where their daemon did.
	return protocol.Spec{
		Apps: l.job.Apps,
		Size: len(nodes), Universe: cmp.Or(l.job.Universe, len(nodes)), Mapping: pmi1.FormatMapping(nodes), Dir: dir,
		// Where nothing tells the two apart, one pipe keeps a rank's stdout and stderr in order.
		Merge: out.Merge || l.sink.Merged() && !out.Tag && out.Dir+out.File == "",
	}
}

// exported returns the launcher's variables that follow a job to every host.
func (l *launcher) exported() []string {
	return slices.DeleteFunc(slices.Clone(l.environ), func(entry string) bool {
		return !strings.HasPrefix(entry, "OMPI_") && !strings.HasPrefix(entry, "PRTE_MCA_")
	})
}

// shipped lists the applications whose programs a remote host needs for its share of the ranks.
func (j *Job) shipped(share []protocol.Rank) []int {
	var apps []int
	for _, r := range share {
		if (j.PreloadBinary || j.Apps[r.App].Ship) && !slices.Contains(apps, r.App) {
			apps = append(apps, r.App)
		}
	}
	return apps
}

// pack returns the frames that carry an application's program.
func (l *launcher) pack(index int, dir string) ([]frame.Frame, error) {
	app := l.job.Apps[index]
	search := slices.Concat(app.Path, filepath.SplitList(os.Getenv("PATH")))
	rankDir := app.Dir
	if !filepath.IsAbs(rankDir) {
		rankDir = filepath.Join(dir, rankDir)
	}
	file, err := daemon.Find(app.Argv[0], rankDir, search)
	if err != nil { // The ranks' directory may exist only on their hosts.
		file, err = daemon.Find(app.Argv[0], dir, search)
	}
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(file)
	var frames []frame.Frame
	for chunk := range slices.Chunk(content, shipChunk) {
		frames = append(frames, frame.Frame{Kind: protocol.File, Num: index, Data: chunk})
	}
	return frames, err
}
