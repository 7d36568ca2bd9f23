package mpirun

import (
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/internal/launch"
	"github.com/starling-mpi/starling/internal/mpirun/cmdline"
	"github.com/starling-mpi/starling/internal/mpirun/hosts"
	"github.com/starling-mpi/starling/internal/mpirun/placement"
	"github.com/starling-mpi/starling/internal/textfile"
	"github.com/starling-mpi/starling/mca"
)

// newRequest gathers all that bears on placement: options, parameters, files and the allocation.
func (l *launcher) newRequest(c *cmdline.Command, params *mca.Params) (placement.Request, error) {
	var none placement.Request
	defaults, rules, err := defaultPlacement(params)
	if err != nil {
		return none, err
	}
	r := placement.Request{Rules: c.Rules.Or(rules)}
	allocation, err := hosts.Allocation(l.environ.get)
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
		r.Apps = append(r.Apps, placement.App{Count: s.Count, Policy: s.Policy.Or(first)})
	}
	if path := cmp.Or(c.Rankfile, rankfile.In(params)); path != "" {
		if lists, err = followRankfile(&r, path, lists); err != nil {
			return none, err
		}
	}
	if err := checkCounts(c.Segments, r.Apps); err != nil {
		return none, err
	}
	if r.Pool, err = hosts.Combine(lists, allocation); err != nil {
		return none, err
	}
	for _, h := range r.Pool.Hosts {
		r.Local = append(r.Local, launch.IsLocal(h.Name))
	}
	return r, nil
}

// hostLists reads each segment's hostfile. fallback serves if the first segment names none.
func hostLists(segments []cmdline.Segment, fallback string) ([]hosts.Segment, error) {
	lists := make([]hosts.Segment, len(segments))
	files := map[string]hosts.List{} // a pipe can be read only once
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

// followRankfile makes the file's hosts those of the job, taken in sequence by all programs. A
// hostfile still says how to log in to them.
func followRankfile(r *placement.Request, path string, lists []hosts.Segment) ([]hosts.Segment, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("rankfile: %w", err)
	}
	named, pins, err := placement.ParseRankfile(path, text)
	if err != nil {
		return nil, err
	}
	r.Pins = pins
	for i := range r.Apps {
		policy := &r.Apps[i].Policy
		*policy = placement.Policy{Map: placement.Mapping{By: placement.BySequence}, Bind: policy.Bind}
	}
	pinned := make([]hosts.Segment, len(lists))
	pinned[0] = hosts.Segment{File: lists[0].File, Named: named}
	return pinned, nil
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
