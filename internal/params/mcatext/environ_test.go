package mcatext

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEnvironShowsOptionsToScripts(t *testing.T) {
	env := Environ([]Setting{{Name: "btl", Value: "tcp"}, {Name: "pml", Value: "ob1"}, {Name: "btl", Value: "sm"}}, []Setting{{Name: "osc", Value: "ucx"}})
	plain := slices.DeleteFunc(env, func(entry string) bool { return !strings.HasPrefix(entry, "OMPI_MCA_") })
	require.Equal(t, []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=sm"}, plain)
}

func TestEnvironCarriesAnyText(t *testing.T) {
	text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	settings := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Setting {
		return Setting{text.Draw(t, "name"), text.Draw(t, "value"), text.Draw(t, "source")}
	}), 0, 3)
	outerJob := Environ([]Setting{{Name: "a"}}, []Setting{{Name: "b"}})
	rapid.Check(t, func(t *rapid.T) {
		commandLine, tuned := settings.Draw(t, "command line"), settings.Draw(t, "tuned")
		env := slices.Concat(outerJob, Environ(commandLine, tuned))
		require.NotContains(t, strings.Join(env, ""), "\x00")
		for variable, want := range map[string][]Setting{commandLineVariable: commandLine, tunedVariable: tuned} {
			got, err := decode(env, variable)
			require.NoError(t, err)
			require.True(t, slices.Equal(want, got), "%q became %q", want, got)
		}
	})
}

func FuzzEnviron(f *testing.F) {
	for _, seed := range []string{`"btl" "tcp" ""`, `"btl" "tcp"`, `btl=tcp`, `"a\x`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := decode([]string{tunedVariable + "=" + text}, tunedVariable)
		if err != nil {
			require.ErrorContains(t, err, tunedVariable)
			return
		}
		again, err := decode(Environ(nil, settings), tunedVariable)
		require.NoError(t, err)
		require.Equal(t, settings, again)
	})
}
