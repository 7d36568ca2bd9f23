package mca

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func requireValues[T any](t *testing.T, param *Param[T], spellings map[string]T) {
	t.Helper()
	for text, want := range spellings {
		require.Equal(t, want, param.In(load(t, param.Name(), text)), "%s = %s", param.Name(), text)
	}
}

func TestValueSyntax(t *testing.T) {
	requireValues(t, offset, map[string]int{
		"0": 0, "12 k": 12288, "010": 10, "+3": 3, "-3": -3, "0x1F": 31, "0xb": 11, "-0x10": -16, "-2k": -2048,
		"9223372036854775807": math.MaxInt, "-9223372036854775808": math.MinInt,
	})
	requireValues(t, eagerLimit, map[string]int{
		"8k": 8192, "8kb": 8192, "8 KiB": 8192, "3M": 3 << 20, "5g": 5 << 30, "1T": 1 << 40, "0x10k": 16384, `"8k"`: 8192,
	})
	requireValues(t, yield, map[string]bool{
		"true": true, "TRUE": true, "t": true, "Yes": true, "y": true, "on": true, "enabled": true, "1": true, "-7": true,
		"false": false, "F": false, "no": false, "n": false, "OFF": false, "disabled": false, "0": false,
	})
	requireValues(t, delay, map[string]time.Duration{
		"0": 0, "30": 30 * time.Second, "0.25": 250 * time.Millisecond, "-1": -time.Second, "5 ms": 5 * time.Millisecond, "2m": 2 * time.Minute,
	})
	requireValues(t, ratio, map[string]float64{"2": 2, "1e-3": 0.001})
	requireValues(t, agent, map[string]string{"": "", "\t\"ssh\" -p 22 # x": "\t\"ssh\" -p 22 # x", "a=b\n$c": "a=b\n$c"})
	requireValues(t, interfaces, map[string][]string{
		"": nil, "eth0, 10.1.0.0/16,,": {"eth0", "10.1.0.0/16"}, `"lo,Eth1"`: {"lo", "Eth1"}, `"a","b"`: {"a", "b"},
	})
	requireValues(t, algorithm, map[string]string{"2": "chain", "CHAIN": "chain", "in_order_binary": "in-order_binary", "0": "ignore"})
	requireValues(t, portMin, map[string]int{"0": 0, "65535": 65535})
	requireValues(t, btl.base.verbose, map[string]int{"none": -1, "Debug": 80, "max": 100, "37": 37})
}

func TestBadValueNamesTheParameterTheValueAndTheSource(t *testing.T) {
	for _, tc := range []struct{ name, value, want string }{
		{"btl_sm_eager_limit", "1.5m", "not a whole number"},
		{"btl_sm_eager_limit", "abc", "not a whole number"},
		{"btl_sm_eager_limit", "", "not a whole number"},
		{"btl_sm_eager_limit", "8kk", "not a whole number"},
		{"btl_sm_eager_limit", "-1", "a size cannot be negative"},
		{"test_offset", "--1", "not a whole number"},
		{"test_offset", "0x-1", "not a whole number"},
		{"test_offset", "8388608t", "beyond the limit"},
		{"test_offset", "99999999999999999999", "beyond the limit"},
		{"btl_tcp_port_min_v4", "65536", "must be from 0 to 65535"},
		{"btl_tcp_port_min_v4", "-1", "must be from 0 to 65535"},
		{"opal_yield", "maybe", "not true or false"},
		{"mpi_abort_delay", "1e30", "not a time"},
		{"test_ratio", "NaN", "not a finite number"},
		{"test_agent", "telnet", "is not secure"},
		{"coll_tuned_reduce_algorithm", "1", "not one of ignore (0), chain (2), in-order_binary (6)"},
		{"coll_tuned_reduce_algorithm", "chian", "not one of ignore (0), chain (2), in-order_binary (6); did you mean chain?"},
		{"btl_base_verbose", "loud", "must be a number, or none (-1)"},
		{"btl", "self,^tcp", "a list either names"},
		{"btl", "self,tpc", `no btl component is named "tpc"; this program has self, tcp, vader; did you mean tcp?`},
		{"mpi_show_mca_params", "files", `"files" is not all, default`},
		{"mpi_show_info", "--jsno", "unknown option --jsno"},
	} {
		_, err := Load(withOptions(tc.name, tc.value))
		require.ErrorContains(t, err, "parameter "+tc.name+` = "`+tc.value+`" (command line): `+tc.want)
	}
}

func TestEveryBadValueIsReportedAtOnce(t *testing.T) {
	_, err := Load(withOptions("test_agent", "telnet", "test_ratio", "x"))
	require.ErrorIs(t, err, errTelnet)
	require.ErrorContains(t, err, "test_ratio")
}

func TestDefaults(t *testing.T) {
	for _, p := range []*Params{load(t), nil, {}} {
		require.Equal(t, 4096, eagerLimit.In(p))
		require.False(t, eagerLimit.IsSet(p))
		require.Equal(t, "default", eagerLimit.Source(p))
		require.Empty(t, p.Warnings())
		require.Empty(t, p.Report())
	}
	require.True(t, eagerLimit.IsSet(load(t, "btl_vader_eager_limit", "4096")))
}

func TestInAllocatesNothing(t *testing.T) {
	p := load(t, "btl_tcp_if_include", "lo", "test_offset", "1k")
	sum := 0
	require.Zero(t, testing.AllocsPerRun(9, func() { sum += offset.In(p) + len(interfaces.In(p)) }))
	require.Equal(t, 10*1025, sum)
}

func TestFaultyDeclarationsPanic(t *testing.T) {
	require.PanicsWithValue(t, "mca: parameter opal_yield is declared twice", func() { Bool("opal_yield", false, "") })
	require.Panics(t, func() { offset.Alias("test_ratio") })
	require.Panics(t, func() { Int("Upper", 0, "") })
	require.Panics(t, func() { Enum("test_enum", "b", "", Choice{0, "a"}) })
	require.Panics(t, func() { agent.Range("a", "b") })
	require.Panics(t, func() { agent.Level(10) })
	require.Panics(t, func() { btl.Register(Component[string]{Name: "tcp"}) })
	require.Panics(t, func() { btl.Register(Component[string]{Name: "new", Aliases: []string{"sm"}}) })
	require.Nil(t, lookUp("btl_new_priority"))
}

// A value's canonical text must parse to the same value, for mpiinfo's output to be usable as input.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"", "8k", "-0x10", "1.5", "2m", "on", "chain", "^tcp,^sm", "'a', b", "--param btl tcp"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range registry.params {
			v, err := d.parse(text)
			if err != nil || d.kind == "list" { // Quotes within a list's words need not survive.
				continue
			}
			again, err := d.parse(v.text)
			require.NoError(t, err, d.name)
			require.Equal(t, v, again, d.name)
		}
	})
}
