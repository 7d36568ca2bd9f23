package tuned

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// A fakeEnv is one rank of a job that has nothing but its published values.
type fakeEnv struct {
	job.Env
	rank   int
	values map[string][]byte
}

func (e fakeEnv) Rank() int                             { return e.rank }
func (e fakeEnv) Host(rank int) string                  { return []string{"east", "west"}[rank] }
func (e fakeEnv) Put(key string, value []byte)          { e.values[key] = value }
func (e fakeEnv) Get(_ int, key string) ([]byte, error) { return e.values[key], nil }

func newEnv() fakeEnv { return fakeEnv{values: map[string][]byte{}} }

// openWith takes parameters as names and values, without their prefix.
func openWith(t *testing.T, env job.Env, pairs ...string) (*module, error) {
	var sources mca.Sources
	for pair := range slices.Chunk(pairs, 2) {
		sources.Program = append(sources.Program, mca.Setting{Name: "coll_tuned_" + pair[0], Value: pair[1]})
	}
	params, err := mca.Load(sources)
	require.NoError(t, err)
	p, err := open(env, params)
	if err != nil {
		return nil, err
	}
	return p.(*module), nil
}

func mustOpen(t *testing.T, pairs ...string) *module {
	p, err := openWith(t, newEnv(), pairs...)
	require.NoError(t, err)
	return p
}

func writeRules(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryTableTakesEveryCall(t *testing.T) {
	for _, m := range algorithmSets {
		last := m.defaults[len(m.defaults)-1]
		require.Equal(t, rule{use: last.use, index: last.index, options: last.options}, last, m.name)
		for number := range m.choices() {
			for _, r := range m.add(nil, rule{}, number) {
				require.Equal(t, r.use, m.algorithms[r.index])
			}
		}
	}
}

func TestBothFormsOfRulesFile(t *testing.T) {
	for _, name := range []string{"rules.conf", "rules.toml"} {
		clean, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		untidy := "\ufeff\r\n" + strings.NewReplacer("\n", "\r\n\r\n", "  ", "\t").Replace(strings.ToUpper(strings.TrimSpace(string(clean))))
		for _, path := range []string{filepath.Join("testdata", name), writeRules(t, "RULES.TXT", untidy)} {
			p := mustOpen(t, "dynamic_rules_filename", path)
			for _, tc := range []struct {
				m            *algorithmSet
				ranks, bytes int
				conditions   needs
				use          string
				options      options
			}{
				{allreduce.algorithmSet, 2, 32767, commutative, "recursive_doubling", options{}},
				{allreduce.algorithmSet, 15, 32768, commutative, "ring", options{}},
				{allreduce.algorithmSet, 4, 32768, 0, "rabenseifner", options{segment: 1 << 20}}, // This is the built-in choice.
				{allreduce.algorithmSet, 16, 1023, commutative, "recursive_doubling", options{}}, // So is this.
				{allreduce.algorithmSet, 16, 1024, commutative, "rabenseifner", options{segment: 4096}},
				{allreduce.algorithmSet, 1000, 1 << 40, commutative, "segmented_ring", options{segment: 64 << 10}},
				{alltoall.algorithmSet, 3, 0, commutative, "linear_sync", options{requests: 12}},
			} {
				r := firstFit(p.tables[tc.m.id], tc.ranks, tc.bytes, tc.conditions)
				require.Equal(t, []any{tc.use, tc.options}, []any{r.use, r.options}, "%s: %d ranks, %d bytes", path, tc.ranks, tc.bytes)
			}
			require.NotNil(t, firstFit(p.userRules[allreduce.id], 16, 1024, commutative))
			require.Nil(t, firstFit(p.userRules[allreduce.id], 16, 1023, commutative))
		}
	}
}

func TestForcedAlgorithmBeatsFile(t *testing.T) {
	p := mustOpen(t, "dynamic_rules_filename", "testdata/rules.conf", "allreduce_algorithm", "ring")
	require.Equal(t, "ring", firstFit(p.tables[allreduce.id], 16, 2048, commutative).use)
	require.Equal(t, "rabenseifner", firstFit(p.tables[allreduce.id], 16, 2048, 0).use)
}

func TestCompanionsReachForcedAlgorithm(t *testing.T) {
	companions := []string{"bcast_algorithm_segmentsize", "8k", "bcast_algorithm_knomial_radix", "5", "bcast_algorithm_chain_fanout", "3"}
	for name, fanout := range map[string]int{"chain": 3, "knomial": 5} {
		p := mustOpen(t, append(companions, "bcast_algorithm", name)...)
		require.Equal(t, options{segment: 8 << 10, fanout: fanout}, firstFit(p.tables[bcast.id], 8, 0, commutative).options)
	}
}

func TestDynamicRulesCanBeTurnedOff(t *testing.T) {
	p := mustOpen(t, "use_dynamic_rules", "0", "dynamic_rules_filename", "absent", "allreduce_algorithm", "ring")
	require.Equal(t, mustOpen(t).tables, p.tables)
	require.Empty(t, p.userRules[allreduce.id])
}

func TestEqualBlocksFollowReduceScatter(t *testing.T) {
	p := mustOpen(t, "reduce_scatter_algorithm", "ring")
	require.Equal(t, "ring", firstFit(p.tables[reduceScatterBlock.id], 8, 8, commutative).use)
	p = mustOpen(t, "reduce_scatter_algorithm", "ring", "reduce_scatter_block_algorithm", "1")
	require.Equal(t, "non-overlapping", firstFit(p.tables[reduceScatterBlock.id], 8, 8, commutative).use)
}

func TestRanksMustReadSameRules(t *testing.T) {
	env := newEnv()
	start := func(rank int, text string) error {
		env.rank = rank
		p, err := openWith(t, env, "dynamic_rules_filename", writeRules(t, "rules", text))
		require.NoError(t, err)
		return p.Start()
	}
	require.NoError(t, start(0, "1 2 1 1 1 0 3 0 0"))
	require.NoError(t, start(1, "# only the rules count\n1 2 1 1 1\n0 3 0 0"))
	err := start(1, "1 2 1 1 1 0 4 0 0")
	require.ErrorIs(t, err, job.ErrMismatch)
	require.ErrorContains(t, err, "rank 1 on west than for rank 0 on east")
}

var malformedRules = map[string]string{
	"":                                          "the file holds no rules",
	"# nothing\n":                               "the file holds no rules",
	"\n{\"rule_file_version\": 3}":              "line 2: rules in JSON are not supported",
	"rule-file-version-3\n0":                    `line 1: the file's version must be a whole number from 1 to 2, not "3"`,
	"1\nallreduce":                              `line 2: a collective's id must be a whole number from 0 to 21, not "allreduce"`,
	"1\n2\n1\n4\n2\n0 3 0 0\n":                  "line 6: the file ends where a message size should follow",
	"1\n2\n1\n4\n1\n0 3 0 0\n64 4 0 0":          `line 7: "64" comes after the last rule`,
	"1\n2\n1\n4\n1\n0 3 0 0 9":                  `line 6: "9" comes after the last rule`,
	"1\n2\n1\n4\n1\n0 99 0 0":                   "line 6: allreduce has no algorithm 99; it has 0 ignore, 1 basic_linear,",
	"1\n2\n1\n4\n1\n8 3 0 0":                    "line 6: the first rule for a communicator size must start at 0 bytes, not 8",
	"1\n2\n1\n4\n2\n0 3 0 0\n0 4 0 0":           "line 7: message size 0 follows 0",
	"1\n2\n2\n4\n0\n2\n0":                       "line 6: communicator size 2 follows 4",
	"2\n2 0\n2 0":                               "line 3: collective 2 comes twice",
	"1\n2\n1\n-4":                               `line 4: a communicator size must be a whole number from 0, not "-4"`,
	"1\n2\n999999999999":                        "line 3: the number of communicator sizes must be a whole number from 0 to 10000",
	"1\n7\n1\n4\n1\n0 3 0 1.5":                  "line 6: a segment size must be",
	"[[bcast]]\nalgorithm = chain":              "line 2: ",
	"\n[[alreduce]]\nalgorithm = 1":             `line 2: "alreduce" is not a collective with a choice of algorithms; did you mean allreduce?`,
	"\n[bcast]\nalgorithm = 1":                  "line 2: bcast must be a list of rules, each under the heading [[bcast]]",
	"\nbcast = [1]":                             "line 2: bcast must be a list of rules",
	"\nbcast = [{algorithm = 1}, {}]":           "line 2: bcast rule 2: it names no algorithm",
	"[[bcast]]\nalgorithm = 1\n[[bcast]]":       "line 3: bcast rule 2: it names no algorithm",
	"[[bcast]]\nalgorithm = 1\nmax_byte = 1":    `line 3: bcast rule 1: "max_byte" is not a key of a rule; did you mean max_bytes?`,
	"[[bcast]]\nalgorithm = 1\nfanout = -1":     "line 3: bcast rule 1: fanout must be a whole number",
	"[[bcast]]\nmax_bytes = 2e3\nalgorithm = 0": `line 3: bcast rule 1: "0" is not an algorithm of bcast`,
	"[[scan]]\nmax_bytes = \"9999999999t\"":     "line 2: scan rule 1: max_bytes must be a whole number",

	"[[bcast]]\nalgorithm = 1\nmin_ranks = 8\nmax_ranks = 4":                              "line 4: bcast rule 1: max_ranks 4 is below min_ranks 8",
	"[[bcast]]\nalgorithm = 1\n[[bcast]]\nalgorithm = \"ring\"\n[[bcast]]\nalgorithm = 1": `line 4: bcast rule 2: "ring" is not an algorithm of bcast`,
}

func TestMalformedRulesNameTheirLine(t *testing.T) {
	for text, want := range malformedRules {
		path := writeRules(t, "rules", text)
		_, err := openWith(t, newEnv(), "dynamic_rules_filename", path)
		require.ErrorContains(t, err, "coll_tuned_dynamic_rules_filename (mpi.WithParam): "+path+": "+want, "%q", text)
	}
	_, err := openWith(t, newEnv(), "dynamic_rules_filename", "testdata/absent")
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, level := range []string{"[", "{a=", "[']',", "['#',"} {
		_, err := parseRules("a = "+strings.Repeat(level, 200_000), true)
		require.ErrorContains(t, err, "line 1: the file passes the limit")
	}
}

func FuzzParseRules(f *testing.F) {
	for text := range malformedRules {
		f.Add(text)
	}
	for _, name := range []string{"rules.conf", "rules.toml"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(f, err)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := parseRules(text, false)
		if err != nil {
			require.Regexp(t, `^(line [1-9]\d*: |the file holds no rules)`, err.Error())
			return
		}
		for _, m := range algorithmSets {
			for _, r := range rules[m.id] {
				require.Equal(t, r.use, m.algorithms[r.index])
				require.True(t, r.segment >= 0 && r.segment <= maxSegment && r.fanout >= 0 && r.fanout <= maxFanout)
			}
		}
	})
}
