// Mpiinfo shows Starling's components and parameters, as Open MPI's ompi_info does.
// Run mpiinfo --help for its options.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/catalog"
	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/mca"
)

//go:embed usage.txt
var usage string

func main() { os.Exit(execute(os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }

// execute carries out one command line, given without the command's name, and returns the exit status.
func execute(args, environ []string, stdout, stderr io.Writer) int {
	if err := run(args, environ, stdout, stderr); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(stderr, "mpiinfo:", line)
		}
		return 1
	}
	return 0
}

func run(args, environ []string, stdout, stderr io.Writer) error {
	settings, options, err := cutSettings(args)
	if err != nil {
		return err
	}
	// Neither of these should depend on the parameters being valid.
	if slices.ContainsFunc(options, isOption("help", "h")) {
		_, err := io.WriteString(stdout, usage)
		return err
	}
	if len(options) == 1 && isOption("version", "V")(options[0]) {
		return mca.WriteInfo(stdout, nil, options...)
	}
	if len(settings) > 0 { // Without any, under mpirun, the job's own stay in force.
		environ = slices.Concat(environ, mcatext.Environ(settings, nil))
	}
	params, err := mca.Load(mca.Sources{Environ: environ, Log: stderr})
	if err != nil {
		return err
	}
	for _, warning := range params.Warnings() {
		fmt.Fprintln(stderr, "mpiinfo: warning:", warning)
	}
	return mca.WriteInfo(stdout, params, options...)
}

func isOption(names ...string) func(word string) bool {
	return func(word string) bool { return slices.Contains(names, catalog.OptionName(word)) }
}

// cutSettings separates each --mca NAME VALUE from the other words.
func cutSettings(args []string) (settings []mcatext.Setting, options []string, err error) {
	for len(args) > 0 {
		word := args[0]
		if args = args[1:]; !isOption("mca", "gmca")(word) {
			options = append(options, word)
			continue
		}
		if _, name, attached := strings.Cut(word, "="); attached {
			args = append([]string{name}, args...)
		}
		if len(args) < 2 {
			return nil, nil, errors.New("--mca needs a name and a value, as in --mca btl self,tcp")
		}
		settings, args = append(settings, mcatext.Setting{Name: args[0], Value: args[1]}), args[2:]
	}
	return settings, options, nil
}
