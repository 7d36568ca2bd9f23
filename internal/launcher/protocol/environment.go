package protocol

import (
	"maps"
	"strings"
)

// An EnvEdit changes a variable on the rank's host, where its value may not be the launcher's.
type EnvEdit struct {
	Name          string // For Unset, it may be PREFIX*.
	Unset         bool
	Before, After string // They are added around the value.
	Separator     string // It goes between those and the value, if there is one.
}

// Apply makes the change.
func (e EnvEdit) Apply(env map[string]string) {
	switch prefix, isPattern := strings.CutSuffix(e.Name, "*"); {
	case e.Unset:
		maps.DeleteFunc(env, func(name, _ string) bool { return name == e.Name || isPattern && strings.HasPrefix(name, prefix) })
	case env[e.Name] == "":
		env[e.Name] = e.Before + e.After
	case e.Before != "":
		env[e.Name] = e.Before + e.Separator + env[e.Name]
	case e.After != "":
		env[e.Name] += e.Separator + e.After
	}
}
