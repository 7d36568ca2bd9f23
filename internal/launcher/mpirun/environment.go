package mpirun

import "strings"

// maxVariables bounds what a job's programs are given, added up.
const maxVariables = 1 << 20

// export turns the values of -x options into entries. NAME and PREFIX* take the launcher's values.
// It stops once there are more than maxVariables.
func (in *invocation) export(exports []string) []string {
	var entries []string
	for _, export := range exports {
		if len(entries) > maxVariables {
			break
		}
		prefix, isPattern := strings.CutSuffix(export, "*")
		switch value, isSet := in.environ.LookUp(export); {
		case strings.Contains(export, "="):
			entries = append(entries, export)
		case isPattern:
			for _, entry := range in.environ {
				if strings.HasPrefix(entry, prefix) {
					entries = append(entries, entry)
				}
			}
		case isSet:
			entries = append(entries, export+"="+value)
		default:
			in.say("%s is not set, so it cannot be passed to the ranks; give it a value, as in -x %[1]s=1", export)
		}
	}
	return entries
}
