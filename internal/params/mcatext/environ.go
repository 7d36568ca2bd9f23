package mcatext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/sys/proc"
)

// These carry a launcher's settings to its ranks, as quoted names, values and sources.
const (
	commandLineVariable = "STARLING_MCA_COMMAND_LINE"
	tunedVariable       = "STARLING_MCA_TUNED"
)

// Environ returns the environment entries by which a launcher hands its --mca options and the
// contents of its --tune files to mca.Load, on any host, with their precedence and sources. In each
// slice a later setting wins. The --mca values also appear as OMPI_MCA_NAME, for wrapper scripts.
// The entries go after the inherited environment, and replace those of an enclosing job.
func Environ(commandLine, tuned []Setting) []string {
	var entries []string
	seen := map[string]bool{}
	for _, s := range slices.Backward(commandLine) {
		if !seen[s.Name] && !strings.ContainsAny(s.Name, "=\x00") && !strings.Contains(s.Value, "\x00") {
			entries = append(entries, "OMPI_MCA_"+s.Name+"="+s.Value)
		}
		seen[s.Name] = true
	}
	slices.Reverse(entries)
	return append(entries, commandLineVariable+"="+encode(commandLine), tunedVariable+"="+encode(tuned))
}

func encode(settings []Setting) string {
	var fields []string
	for _, s := range settings {
		fields = append(fields, fmt.Sprintf("%q %q %q", s.Name, s.Value, s.Source))
	}
	return strings.Join(fields, " ")
}

// FromVariables returns the parameters that variables set. Open MPI 5 takes those of its launcher from
// PRTE_MCA_NAME.
func FromVariables(env proc.Environ) []Setting {
	var settings []Setting
	for _, prefix := range []string{"PRTE_MCA_", "OMPI_MCA_"} {
		for _, entry := range env {
			variable, v, _ := strings.Cut(entry, "=")
			if name, ok := strings.CutPrefix(variable, prefix); ok {
				settings = append(settings, Setting{name, v, "environment variable " + variable})
			}
		}
	}
	return settings
}

// HandedOver returns what the launcher gave to [Environ].
func HandedOver(env proc.Environ) (commandLine, tuned []Setting, err error) {
	if commandLine, err = decode(env, commandLineVariable); err != nil {
		return nil, nil, err
	}
	tuned, err = decode(env, tunedVariable)
	return commandLine, tuned, err
}

func decode(env proc.Environ, variable string) ([]Setting, error) {
	var settings []Setting
	for rest := strings.NewReader(env.Get(variable)); rest.Len() > 0; {
		var s Setting
		if _, err := fmt.Fscanf(rest, "%q %q %q", &s.Name, &s.Value, &s.Source); err != nil {
			return nil, fmt.Errorf("environment variable %s is not as mpirun writes it; unset it, and use OMPI_MCA_NAME=VALUE", variable)
		}
		settings = append(settings, s)
	}
	return settings, nil
}
