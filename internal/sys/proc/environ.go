// Package proc reads what the system knows of a process: its environment and its status.
package proc

import (
	"slices"
	"strconv"
	"strings"
)

// An Environ is a list of NAME=value entries. As in os/exec, the last of one name counts.
type Environ []string

// LookUp returns the value of a variable, and whether it is set.
func (e Environ) LookUp(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get returns the value of a variable, or "".
func (e Environ) Get(name string) string {
	value, _ := e.LookUp(name)
	return value
}

// Number returns the value of a variable, or -1 if it has no numeric one.
func (e Environ) Number(name string) int {
	n, err := strconv.Atoi(e.Get(name))
	if err != nil {
		return -1
	}
	return n
}
