package mpirun

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/hosts"
	"github.com/starling-mpi/starling/internal/launcher/placement"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/mca"
)

// newRequest gathers all that bears on placement: options, parameters, files and the allocation.
func (in *invocation) newRequest(c *cmdline.Command, params *mca.Params) (placement.Request, error) {
	var none placement.Request
	defaults, rules, err := defaultPlacement(params)
	if err != nil {
		return none, err
	}
	r := placement.Request{Rules: c.Rules.Or(rules)}
	allocation, err := hosts.Allocation(in.environ.Get, func(system string) bool { return selects(allocators.In(params), system) })
	if err != nil {
		return none, err
	}
	fallback := ""
	if len(allocation.Hosts) == 0 {
		fallback = defaultHostfile.In(params)
	}
	lists, err := hostLists(c.Segments, fallback)
	if err != nil {
		return none, err
	}
	first := c.Segments[0].Policy.Or(defaults)
	for _, s := range c.Segments {
		policy := s.Policy.Or(first)
		if r.Rules.Ordered && r.Rules.Cores != nil {
			policy.Width = cmp.Or(policy.Width, 1)
		}
		r.Apps = append(r.Apps, placement.App{Count: s.Count, Policy: policy})
	}
	if lists, err = followFile(&r, cmp.Or(c.Rankfile, mappingFile(r.Apps, placement.ByRankfile), rankfile.In(params)), lists); err != nil {
		return none, err
	}
	if !c.Quiet {
		in.noticeLists(lists)
	}
	if err := checkCounts(c.Segments, r.Apps); err != nil {
		return none, err
	}
	if r.Pool, err = hosts.Combine(lists, allocation, plm.IsLocal); err != nil {
		return none, err
	}
	for _, h := range r.Pool.Hosts {
		r.Local = append(r.Local, plm.IsLocal(h.Name))
	}
	return r, nil
}

// hostLists reads each segment's hostfile. fallback serves if the first segment names none.
func hostLists(segments []cmdline.Segment, fallback string) ([]hosts.Segment, error) {
	lists := make([]hosts.Segment, len(segments))
	files := map[string]hosts.List{} // A pipe can be read only once.
	for i, s := range segments {
		path := s.Hostfile
		if i == 0 {
			path = cmp.Or(path, fallback)
		}
		file, read := files[path]
		if path != "" && !read {
			var err error
			if file, err = hosts.ReadFile(path); err != nil {
				return nil, err
			}
			files[path] = file
		}
		lists[i] = hosts.Segment{File: file, Named: s.Hosts}
	}
	return lists, nil
}

func (in *invocation) noticeLists(lists []hosts.Segment) {
	var notices []string
	for _, s := range lists {
		notices = append(append(notices, s.File.Notices...), s.Sequence.Notices...)
	}
	for _, notice := range slices.Compact(notices) {
		in.say("%s", notice)
	}
}

// mappingFile returns the first file that the programs give to a mapper.
func mappingFile(apps []placement.App, by placement.Mapper) string {
	for _, app := range apps {
		if m := app.Policy.Map; m.By == by && m.File != "" {
			return m.File
		}
	}
	return ""
}

// followFile makes the hosts of a rankfile, or else of seq's file, those of the job, taken in sequence by all
// programs. A hostfile still says how to log in to them.
func followFile(r *placement.Request, rankfile string, lists []hosts.Segment) ([]hosts.Segment, error) {
	var sequence hosts.List
	var err error
	switch seq := mappingFile(r.Apps, placement.BySequence); {
	case rankfile != "":
		sequence, r.Pins, err = placement.ReadRankfile(rankfile, r.Size())
	case slices.ContainsFunc(r.Apps, func(app placement.App) bool { return app.Policy.Map.By == placement.ByRankfile }):
		err = errors.New("mapping by rankfile needs a file: --map-by rankfile:file=FILE")
	case seq != "":
		sequence, err = hosts.ReadFile(seq)
	default:
		return lists, nil
	}
	if err != nil {
		return nil, err
	}
	for i := range r.Apps {
		policy := &r.Apps[i].Policy
		if policy.Map.By, policy.Map.Per, policy.PerHost = placement.BySequence, 0, 0; rankfile != "" {
			*policy = placement.Policy{Map: placement.Mapping{By: placement.BySequence}, Bind: policy.Bind}
		}
	}
	followed := make([]hosts.Segment, len(lists))
	followed[0] = hosts.Segment{File: lists[0].File, Named: lists[0].Named, Sequence: sequence}
	return followed, nil
}

// checkCounts refuses a program that would take every slot from those after it.
func checkCounts(segments []cmdline.Segment, apps []placement.App) error {
	for i, s := range segments[:len(segments)-1] {
		if s.Count == 0 && !apps[i].Policy.SetsCount() && len(s.Hosts.Hosts) == 0 && s.Hostfile == "" {
			return fmt.Errorf("%s has no count, and other programs follow it; put -n N before it", s.Argv[0])
		}
	}
	return nil
}
