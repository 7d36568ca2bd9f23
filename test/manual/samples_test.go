package manual

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
)

// A sample is a block that is neither Go nor commands. It is known by some of its text.
type sample struct {
	holds string
	check check
}

type check func(t *testing.T, term *terminal, b block)

var samples = []sample{
	{"[btl.tcp]", file("mca.toml", "mpirun --tune mca.toml ./app")},
	{"# the same settings", file("mca.conf", "mpirun --tune mca.conf ./app")},
	{"-x ROLE=worker", file("apps", "mpirun --app apps")},
	{"max_slots=4", file("hosts", "mpirun --do-not-launch --hostfile hosts ./app")},
	{"[[allreduce]]", file("sample.toml", "mpirun -np 2 --mca coll_tuned_dynamic_rules_filename sample.toml ./app")},
	{"# collective id", file("sample.rules", "mpirun -np 2 --mca coll_tuned_dynamic_rules_filename sample.rules ./app")},

	{"which holds pointers", errorOf(func() error {
		type Cell struct{ Name string }
		return datatype.Of[Cell]().Err()
	})},
	{"View: 3 of", errorOf(func() error {
		return datatype.View(make([]int32, 3), 1, 3, datatype.Resized(0, -4, datatype.Of[int32]())).Err()
	})},

	{"the state of each rank", wording("the state of each rank", "waits in ", "no receive matches ", ", which waits for ")},
	{"the trace is in", wording("the trace is in ")},
	{"exited with status", wording("exited with status ")},
	{"cannot connect by TCP", wording("cannot connect by TCP", "no answer in ", "check the firewall and the choice of interfaces")},
	{"ranks disagree", wording("ranks disagree", " calls ", ", but rank ")},
	{"has been revoked", wording("the communicator has been revoked", " has failed on rank ")},
	{"has called Finalize", wording("has called Finalize, so this wait can never end")},
	{"[rank 0] coll:", wording(" ranks: ")},

	{" languages ", illustration},
	{"MPI_Allreduce(", illustration},
}

func checkSample(t *testing.T, term *terminal, b block) {
	i := slices.IndexFunc(samples, func(s sample) bool { return strings.Contains(b.text, s.holds) })
	require.NotEqual(t, -1, i, "nothing checks %s: fence it as sh, console or go, or add it to the samples", b)
	samples[i].check(t, term, b)
}

// file saves the block, and runs a command that reads it.
func file(name, command string) check {
	return func(t *testing.T, term *terminal, b block) {
		require.NoError(t, os.WriteFile(filepath.Join(term.dir, name), []byte(b.text), 0o644))
		assert.NotContains(t, term.run(t, command).Stderr, "unknown parameter")
	}
}

// errorOf compares the block with a real error, but for the breaks between lines.
func errorOf(fail func() error) check {
	return func(t *testing.T, _ *terminal, b block) {
		assert.EqualError(t, fail(), strings.ReplaceAll(strings.Join(strings.Fields(b.text), " "), " main.", " manual."))
	}
}

// wording is for output that takes a cluster or luck to see. It finds the fixed phrases in the source.
func wording(phrases ...string) check {
	return func(t *testing.T, _ *terminal, b block) {
		for _, phrase := range phrases {
			assert.Contains(t, strings.Join(strings.Fields(b.text), " "), phrase)
			assert.True(t, inSource(t, "", phrase), "%s: nothing prints %q", b, phrase)
		}
	}
}

func illustration(t *testing.T, _ *terminal, _ block) { t.Skip("a diagram, or another library's code") }

func TestEverySampleIsOnAPage(t *testing.T) {
	var blocks []block
	for _, p := range pages(t) {
		blocks = append(blocks, p.blocks...)
	}
	for _, s := range samples {
		assert.True(t, slices.ContainsFunc(blocks, func(b block) bool { return strings.Contains(b.text, s.holds) }), s.holds)
	}
}
