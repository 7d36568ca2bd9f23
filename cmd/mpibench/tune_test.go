package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// forcers has the forcer of each rank of the job that is running.
var forcers sync.Map

func init() {
	registerForcer(func(env job.Env, params *mca.Params) (coll.Module, error) {
		f := new(forcer)
		forcers.Store(env.Rank(), f)
		return f.open(env, params)
	})
}

func quickTuner(world *mpi.Comm, out io.Writer) tuner {
	f, _ := forcers.Load(world.Rank())
	return tuner{world: world, forcer: f.(*forcer), out: out, largest: 512}
}

func withRules(path string) mpi.Option {
	return mpi.WithParam("coll_tuned_dynamic_rules_filename", path)
}

func named(name string) *collective {
	return collectives[slices.IndexFunc(collectives, func(c *collective) bool { return c.name == name })]
}

func TestTuneWritesFileThatLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my rules")
	testfabric.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		var out strings.Builder
		require.NoError(t, quickTuner(world, &out).run([]string{"Allreduce", "-o", path, "gather", "gather"}))
		if world.Rank() == 0 {
			require.Regexp(t, `(?s)^# allreduce on 4 ranks.* han .*\n# gather on 4 ranks[^#]*my rules[^#]*$`, out.String())
		} else {
			require.Empty(t, out.String())
		}
	}, withoutRules, withRules("an earlier file"), mpi.WithParam("mpi_pretend_nodes", "a,b"), mpi.WithParam("coll", "han"))
	testfabric.Run(t, 1, func(*testing.T, *mpi.Comm) {}, withRules(path))
}

// Each collective is surveyed for real, and then given times by which a different algorithm wins at
// each size. A job that loads the file must run just those.
func TestTunedJobRunsTheWinners(t *testing.T) {
	const ranks = 3
	var verdicts []verdict
	testfabric.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		for _, c := range collectives {
			s, err := quickTuner(world, nil).survey(c)
			require.NoError(t, err)
			if world.Rank() == 0 {
				verdicts = append(verdicts, rigged(s).judge())
			}
		}
	}, withoutRules)
	path := filepath.Join(t.TempDir(), "rules.toml")
	require.NoError(t, os.WriteFile(path, rulesFile(verdicts, ranks), 0o600))

	testfabric.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		tuner := quickTuner(world, nil)
		for _, v := range verdicts {
			require.NotEmpty(t, v.rules(), v.name)
			for i, block := range v.blockSizes(ranks, tuner.largest) {
				count, size := v.blockCount(ranks), v.sizes[i]
				dst, src := divide(make([]float64, 64), count, block/8), divide(make([]float64, 64), count, block/8)
				ran, err := tuner.forcer.observe(func() (int, error) { return 1, v.call(world, dst, src) })
				require.NoError(t, err)
				require.Equal(t, choice{tunedName, size.timings[size.fastest()].algorithm}, ran, "%s of %d bytes", v.name, size.bytes)
			}
		}
	}, withRules(path))
}

// rigged makes a winner at each size of an algorithm that is not the default.
func rigged(s survey) survey {
	for i, size := range s.sizes {
		var rivals []int
		for j := range size.timings {
			size.timings[j].micros = steady(10)
			if j != byDefault && !size.runsAnyway(j) {
				rivals = append(rivals, j)
			}
		}
		if s.tested == noBytes {
			i = 0
		}
		size.timings[rivals[i%len(rivals)]].micros = steady(5)
	}
	return s
}

func steady(micros float64) [batches]float64 {
	return [batches]float64(slices.Repeat([]float64{micros}, batches))
}

func TestCandidatesAreTheAlgorithmsThatApply(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		tuner := quickTuner(world, nil)
		require.NoError(t, tuner.warmUp(world))
		for _, tc := range []struct{ name, want string }{
			{"allgather", "linear bruck ring sparbit direct-messaging"},
			{"barrier", "linear recursive_doubling bruck tree"},
		} {
			s, err := tuner.survey(named(tc.name))
			require.NoError(t, err)
			var ran []string
			for _, timing := range s.sizes[0].timings[byDefault+1:] {
				ran = append(ran, timing.algorithm)
			}
			require.Equal(t, tc.want, strings.Join(ran, " "))
			require.Equal(t, "sm", s.sizes[0].timings[byDefault].component)
		}
	}, withoutRules)
}

// surveyOf takes the times of the default (which runs a), a, b and c at 8, 32, 128... bytes.
func surveyOf(name, defaultComponent string, rows ...[4]float64) survey {
	s := survey{collective: named(name)}
	for i, row := range rows {
		size := surveyed{bytes: 8 << (2 * i)}
		for j, algorithm := range []string{"a", "a", "b", "c"} {
			size.timings = append(size.timings, timing{choice{forcerName, algorithm}, steady(row[j])})
		}
		size.timings[byDefault].component = defaultComponent
		s.sizes = append(s.sizes, size)
	}
	return s
}

func TestOnlyClearGainsBecomeRules(t *testing.T) {
	type row = [4]float64
	noisy := surveyOf("bcast", tunedName, row{10, 10, 5, 20})
	noisy.sizes[0].timings[2].micros = [batches]float64{5, 5, 5, 11, 12}
	for name, tc := range map[string]struct {
		survey
		want []rule
	}{
		"a small gain":                 {surveyOf("bcast", tunedName, row{10, 10, 9.5, 20}), nil},
		"batches that overlap":         {noisy, nil},
		"the table against itself":     {surveyOf("bcast", tunedName, row{10, 5, 20, 20}), nil},
		"a slow figure of the default": {surveyOf("bcast", tunedName, row{20, 10, 20, 20}), nil},
		"no switch without a clear gain": {surveyOf("bcast", tunedName,
			row{10, 10, 20, 20}, row{10, 10, 8, 9}, row{10, 10, 9.8, 9.4}, row{10, 10, 9, 7}, row{10, 10, 20, 11}),
			[]rule{{"b", 17, 256}, {"c", 257, 1024}}},
		"sm wins at one size":   {surveyOf("bcast", "sm", row{8, 10, 9, 20}, row{10, 10, 2, 20}), []rule{{"b", 17, 64}}},
		"the table beats han":   {surveyOf("allreduce", "han", row{20, 10, 20, 20}, row{20, 10, 20, 20}), []rule{{"a", 0, 64}}},
		"one rule for any size": {surveyOf("scan", tunedName, row{10, 10, 1, 10}, row{10, 10, 12, 8}), []rule{{"c", 0, 64}}},
	} {
		require.Equal(t, tc.want, tc.judge().rules(), name)
	}
}

func TestFileWithoutRulesLeavesCallsToSm(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.toml")
	v := surveyOf("barrier", "sm", [4]float64{1, 2, 2, 2}).judge()
	require.NoError(t, os.WriteFile(path, rulesFile([]verdict{v}, 2), 0o600))
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		tuner := quickTuner(world, nil)
		require.NoError(t, tuner.warmUp(world))
		ran, err := tuner.forcer.observe(barrier(&bench{Comm: world}))
		require.NoError(t, err)
		require.Equal(t, "sm", ran.component)
	}, withRules(path))
}

func TestTuneRefusesBadInput(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for arg, want := range map[string]string{
			"alreduce": "did you mean allreduce?",
			"x":        "there are allgather, allgatherv",
			"-o":       "-o needs the name of a file",
			"-x":       "only -o FILE",
			"bcast":    "needs at least 2 ranks",
		} {
			require.ErrorContains(t, quickTuner(world, nil).run([]string{arg}), want)
		}
		_, err := quickTuner(world, nil).survey(named("bcast"))
		require.ErrorContains(t, err, "run it without coll_tuned_use_dynamic_rules")
	})

	folder := t.TempDir()
	old := filepath.Join(folder, "old")
	require.NoError(t, os.WriteFile(old, []byte("kept"), 0o600))
	require.NoError(t, checkWritable(old))
	require.NoError(t, checkWritable(filepath.Join(folder, "new")))
	require.Error(t, checkWritable(folder))
	require.Error(t, checkWritable(filepath.Join(folder, "absent", "rules")))
	require.NoFileExists(t, filepath.Join(folder, "new"))
	text, _ := os.ReadFile(old)
	require.Equal(t, "kept", string(text))
}
