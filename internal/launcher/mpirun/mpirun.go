// Package mpirun is the command behind mpirun and oshrun. It turns a command line into a plan, and
// hands that to package launcher.
package mpirun

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/text/textfile"
	"github.com/starling-mpi/starling/internal/version"
)

// Main runs the command under a name, and returns its exit status.
func Main(name string) int {
	args := os.Args[1:]
	if len(args) > 0 && args[0] == launcher.DaemonFlag {
		return launcher.Daemon(args[1:], describeHost)
	}
	in := &invocation{name: name, environ: os.Environ(), stdout: os.Stdout, stderr: os.Stderr, describeHost: describeHost}
	return in.run(args)
}

// An invocation is one run of the command.
type invocation struct {
	name           string
	environ        proc.Environ
	stdout, stderr io.Writer
	describeHost   func() []byte
}

func (in *invocation) run(args []string) int {
	job, err := in.prepare(args)
	if err != nil {
		in.say("%s", abridged(err.Error()))
		return launcher.StatusFailed
	}
	if job == nil {
		return 0
	}
	signals, reraise := launcher.CatchSignals()
	defer reraise()
	job.Signals, job.Stdin, job.Dedicated = signals, os.Stdin, true
	if err := in.reportPID(job.reportPID); err != nil {
		in.say("--report-pid: %v", err)
		return launcher.StatusFailed
	}
	return launcher.Run(context.Background(), &job.Job)
}

// prepare does all that comes before the launch. It returns no job if the command needs none.
func (in *invocation) prepare(args []string) (*job, error) {
	command, err := cmdline.Parse(args, textfile.Read)
	switch {
	case err != nil:
		return nil, err
	case command.Help:
		_, err = io.WriteString(in.stdout, cmdline.Help(in.name))
		return nil, err
	case command.Version:
		_, err = fmt.Fprintf(in.stdout, "%s (Starling) %s\n", in.name, version.Number)
		return nil, err
	}
	if !command.Quiet {
		in.noticeLateOptions(command)
	}
	s, err := in.loadSettings(command)
	if err != nil {
		return nil, err
	}
	p, err := in.newPlanner(command, s.params)
	if err != nil {
		return nil, err
	}
	job, err := in.newJob(command, s)
	if err != nil {
		return nil, err
	}
	if p.request.Rules.DryRun {
		return nil, p.dryRun()
	}
	if err := p.attach(&job.Job); err != nil {
		return nil, err
	}
	return job, in.buildPrograms(job.Apps)
}

// noticeLateOptions points out a word that goes to the program, though it was likely meant for mpirun.
func (in *invocation) noticeLateOptions(c *cmdline.Command) {
	for _, segment := range c.Segments {
		for _, word := range segment.Argv[1:] {
			if word == "--mca" || segment.Count == 0 && (word == "-np" || word == "--np") {
				in.say("%s comes after %s, so it goes to that program; put %s's options first (--quiet hides this notice)", word, segment.Argv[0], in.name)
				return
			}
		}
	}
}

// abridged cuts the middle out of a line of a message that quotes a runaway line of a file.
func abridged(message string) string {
	const kept = 500 // This much stays at each end.
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		if len(line) > 3*kept {
			lines[i] = strings.ToValidUTF8(line[:kept]+" ... "+line[len(line)-kept:], "")
		}
	}
	return strings.Join(lines, "\n")
}

// say tells the user one line.
func (in *invocation) say(format string, args ...any) {
	fmt.Fprintf(in.stderr, "%s: %s\n", in.name, fmt.Sprintf(format, args...))
}

// reportPID comes after the signals are caught, since whoever reads it may send one at once.
func (in *invocation) reportPID(where string) (err error) {
	line := fmt.Appendln(nil, os.Getpid())
	switch where {
	case "":
	case "-":
		_, err = in.stdout.Write(line)
	case "+":
		_, err = in.stderr.Write(line)
	default:
		err = os.WriteFile(where, line, 0o666)
	}
	return err
}
