package mpirun

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/cmdline"
)

type job struct {
	launcher.Job
	reportPID string
}

// newJob fills in all but the hosts and the ranks.
func (in *invocation) newJob(c *cmdline.Command, s settings) (*job, error) {
	timeout, err := in.timeout(c)
	if err != nil {
		return nil, err
	}
	apps, err := in.apps(c, s)
	if err != nil {
		return nil, err
	}
	output := c.Output
	output.Tag = output.Tag || tagOutput.In(s.params)
	output.Timestamp = output.Timestamp || timestampOutput.In(s.params)
	if output.File == "" {
		output.Dir = cmp.Or(output.Dir, outputFilename.In(s.params))
	}
	output.NoCopy = output.NoCopy && output.Dir+output.File != "" // Otherwise the output would go nowhere.
	return &job{reportPID: c.ReportPID, Job: launcher.Job{
		Name:          in.name,
		Apps:          apps,
		Params:        s.params,
		Environ:       in.environ,
		Prefix:        c.Prefix,
		PreloadBinary: c.PreloadBinary,
		StdinTo:       c.StdinTo,
		Stdout:        in.stdout,
		Stderr:        in.stderr,
		Output:        output,
		Timeout:       timeout,
		ReportState:   c.ReportState,
		StackTraces:   c.StackTraces,
	}}, nil
}

func (in *invocation) timeout(c *cmdline.Command) (time.Duration, error) {
	if c.Timeout != nil {
		return *c.Timeout, nil
	}
	limit, err := cmdline.ParseTimeout(cmp.Or(in.environ.Get("MPIEXEC_TIMEOUT"), "0"))
	if err != nil {
		return 0, fmt.Errorf("MPIEXEC_TIMEOUT: %w", err)
	}
	return limit, nil
}

func (in *invocation) apps(c *cmdline.Command, s settings) ([]launcher.App, error) {
	shared := in.export(slices.Concat(s.exports, c.GlobalExports, c.Segments[0].Exports))
	if c.ForwardEnv {
		shared = slices.Concat(in.environ, shared)
	}
	common := slices.Clip(slices.Concat(shared, s.handOver))
	variables := len(common)
	apps := make([]launcher.App, len(c.Segments))
	for i, segment := range c.Segments {
		app := launcher.App{Argv: slices.Clone(segment.Argv), Agent: c.ExecAgent, Path: segment.Path, Env: common, Edits: c.Segments[0].Edits}
		if i > 0 && len(segment.Edits) > 0 {
			app.Edits = slices.Concat(app.Edits, segment.Edits)
			variables += len(app.Edits)
		}
		if i > 0 && len(segment.Exports) > 0 {
			app.Env = slices.Concat(shared, in.export(segment.Exports), s.handOver)
			variables += len(app.Env)
		}
		if variables > maxVariables {
			return nil, fmt.Errorf("the programs are given more than %d variables between them, which is the limit; use fewer -x", maxVariables)
		}
		if segment.Dir != "" {
			// A relative directory means the same on every host, wherever a remote shell starts.
			var err error
			if app.Dir, err = filepath.Abs(segment.Dir); err != nil {
				return nil, fmt.Errorf("--wdir %s: %w", segment.Dir, err)
			}
		}
		apps[i] = app
	}
	return apps, nil
}
