package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzArguments(f *testing.F) {
	f.Add("latency:8 stream barrier:-1 latncy:99999999999999999999")
	f.Add("-o rules.toml Allreduce")
	f.Fuzz(func(t *testing.T, line string) {
		for arg := range strings.FieldsSeq(line) {
			if task, err := parseTask(arg); err == nil && !task.table {
				require.True(t, task.scale.least <= task.n && task.n <= task.scale.most, arg)
			}
		}
		if path, _, err := parseTuneArgs(strings.Split(line, " ")); err == nil {
			require.NotEmpty(t, path)
		}
	})
}
