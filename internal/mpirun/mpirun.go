// Package mpirun is the command behind mpirun and oshrun. It turns a command line into a plan, and
// hands that to package launch.
package mpirun

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/starling-mpi/starling/internal/launch"
	"github.com/starling-mpi/starling/internal/mpirun/cmdline"
	"github.com/starling-mpi/starling/internal/textfile"
	"github.com/starling-mpi/starling/internal/version"
)

// Main runs the command under a name, and returns its exit status.
func Main(name string) int {
	args := os.Args[1:]
	if len(args) > 0 && args[0] == launch.DaemonFlag {
		return launch.Daemon(args[1:], survey)
	}
	l := &launcher{name: name, environ: os.Environ(), stdout: os.Stdout, stderr: os.Stderr, survey: survey}
	return l.run(args)
}

// A launcher is one run of the command.
type launcher struct {
	name           string
	environ        environment
	stdout, stderr io.Writer
	survey         func() []byte // describes this machine
}

func (l *launcher) run(args []string) int {
	job, err := l.prepare(args)
	if err != nil {
		l.say("%s", abridged(err.Error()))
		return launch.StatusFailed
	}
	if job == nil {
		return 0
	}
	signals, reraise := launch.CatchSignals()
	defer reraise()
	job.Signals, job.Stdin, job.Dedicated = signals, os.Stdin, true
	if err := l.reportPID(job.reportPID); err != nil {
		l.say("--report-pid: %v", err)
		return launch.StatusFailed
	}
	return launch.Run(context.Background(), &job.Job)
}

// prepare does all that comes before the launch. It returns no job if the command needs none.
func (l *launcher) prepare(args []string) (*job, error) {
	command, err := cmdline.Parse(args, textfile.Read)
	switch {
	case err != nil:
		return nil, err
	case command.Help:
		_, err = io.WriteString(l.stdout, cmdline.Help(l.name))
		return nil, err
	case command.Version:
		_, err = fmt.Fprintf(l.stdout, "%s (Starling) %s\n", l.name, version.Number)
		return nil, err
	}
	if !command.Quiet {
		l.noticeLateOptions(command)
	}
	s, err := l.loadSettings(command)
	if err != nil {
		return nil, err
	}
	p, err := l.newPlanner(command, s.params)
	if err != nil {
		return nil, err
	}
	job, err := l.newJob(command, s)
	if err != nil {
		return nil, err
	}
	if p.request.Rules.DryRun {
		return nil, p.dryRun()
	}
	if err := p.attach(&job.Job); err != nil {
		return nil, err
	}
	return job, l.buildPrograms(job.Apps)
}

// noticeLateOptions points out a word that goes to the program, though it was likely meant for mpirun.
func (l *launcher) noticeLateOptions(c *cmdline.Command) {
	for _, segment := range c.Segments {
		for _, word := range segment.Argv[1:] {
			if word == "--mca" || segment.Count == 0 && (word == "-np" || word == "--np") {
				l.say("%s comes after %s, so it goes to that program; put %s's options first (--quiet hides this notice)", word, segment.Argv[0], l.name)
				return
			}
		}
	}
}

// abridged cuts the middle out of a line of a message that quotes a runaway line of a file.
func abridged(message string) string {
	const kept = 500 // at each end
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		if len(line) > 3*kept {
			lines[i] = strings.ToValidUTF8(line[:kept]+" ... "+line[len(line)-kept:], "")
		}
	}
	return strings.Join(lines, "\n")
}

// say tells the user one line.
func (l *launcher) say(format string, args ...any) {
	fmt.Fprintf(l.stderr, "%s: %s\n", l.name, fmt.Sprintf(format, args...))
}

// reportPID comes after the signals are caught, since whoever reads it may send one at once.
func (l *launcher) reportPID(where string) (err error) {
	line := fmt.Appendln(nil, os.Getpid())
	switch where {
	case "":
	case "-":
		_, err = l.stdout.Write(line)
	case "+":
		_, err = l.stderr.Write(line)
	default:
		err = os.WriteFile(where, line, 0o666)
	}
	return err
}
