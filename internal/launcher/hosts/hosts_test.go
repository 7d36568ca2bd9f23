package hosts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
)

// summary writes hosts as [USER@]NAME=SLOTS[<MAX][#PORT], for machines of 8 cores.
func summary(hosts []Host) string {
	var words []string
	for _, h := range hosts {
		word := fmt.Sprintf("%s=%d", h.Name, h.Slots.On(8))
		if h.User != "" {
			word = h.User + "@" + word
		}
		if h.Max > 0 {
			word += fmt.Sprint("<", h.Max)
		}
		if h.Port > 0 {
			word += fmt.Sprint("#", h.Port)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestHostOption(t *testing.T) {
	for value, want := range map[string]string{
		"a,a,b":               "a=2 b=1",
		"a:4,b:2":             "a=4 b=2",
		"a:1,b,a:2":           "a=3 b=1",
		"a:*":                 "a=8",
		"a:*,a":               "a=9",
		"Node1,NODE1":         "Node1=2",
		"a, b,":               "a=1 b=1",
		"joe@a:2":             "joe@a=2",
		"n[1-2,7]:2,m":        "n1=2 n2=2 n7=2 m=1",
		"10.0.0.1:3":          "10.0.0.1=3",
		"fd00::1,[fd00::2]:4": "fd00::1=1 fd00::2=4",
	} {
		var l List
		require.NoError(t, l.Add(value), value)
		require.Equal(t, want, summary(l.Hosts), value)
	}
}

func TestBadHostOption(t *testing.T) {
	for value, want := range map[string]string{
		"":                 "names no host",
		"a:":               `"" is not a whole number`,
		"a:-1":             `"-1" is not a whole number`,
		"a:99999999999":    "from 0 to 1048576",
		"a:1048576,a":      "more than 1048576 slots",
		":2":               "host name is missing",
		"-oProxyCommand":   "not a host name",
		"-l@a":             "not a user name",
		"a;b":              "not a host name",
		"fe80::1%$(b)":     "not a whole number",
		"+x0":              "a relative host is +nN",
		"joe@a,jane@a":     "two users",
		"n[1-99999999999]": "more than 131072 hosts",
	} {
		require.ErrorContains(t, new(List).Add(value), want, value)
	}
}

func TestHostfile(t *testing.T) {
	for text, want := range map[string]string{
		"a":                                   "a=8",
		"# all\n\na slots = 4 # four\nb#x":    "a=4 b=8",
		"a cpu=2\nb count=3\nc slots=0":       "a=2 b=3 c=0",
		"a slots=2 max_slots=4":               "a=2<4",
		"a max-slots=4 slots=2":               "a=2<4",
		"a max_slots=4":                       "a=4<4",
		"a\nb\na\na":                          "a=3 b=8",
		"a:4\nb:1\na:2":                       "a=6 b=1",
		"a:2 max_slots=3\nb slots=2\nc\nc\nb": "a=2<3 b=3 c=2",
		"joe@a port=2222":                     "joe@a=8#2222",
		"a username=joe":                      "joe@a=8",
		"a\tSLOTS=2\tMax_Slots=3":             "a=2<3",
		"n[08-10] slots=2":                    "n08=2 n09=2 n10=2",
		"n.east.test\nn.west.test":            "n.east.test=8 n.west.test=8",
	} {
		l, err := ParseFile("f", text)
		require.NoError(t, err, text)
		require.Equal(t, want, summary(l.Hosts), text)
	}
}

func TestBadHostfile(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":             "f names no host",
		"a\n\nb slot=2":           `f:3: unknown setting "slot"; did you mean slots?`,
		"a:2 binding=user:0":      `f:1: unknown setting "binding"`,
		"a slots=two":             `f:1: slots: "two" is not a whole number`,
		"a slots=-1":              `f:1: slots: "-1"`,
		"a slots=":                `f:1: "slots=" is not a setting`,
		"slots=4":                 `f:1: "slots=": a line starts with a host's name`,
		"a slots=1\nA slots=2":    `f:2: "slots" of A was given on line 1`,
		"a slots=1 cpu=2":         `f:1: "cpu" is given twice`,
		"a:2 slots=2":             `f:1: "slots=2" follows a count`,
		"a slots=4 max_slots=2":   `f:1: "max_slots=2" is below the 4 slots of a`,
		"a slots=4 max_slots=0":   `f:1: "max_slots=0" is below`,
		"a max_slots=1\na":        `f:2: "max_slots=1" is below the 2 slots`,
		"a port=70000":            `f:1: port: "70000"`,
		"a port=22\na port=23":    "f:2: a has two ports",
		"a user=-x":               "not a user name",
		"a,b slots=1\nb slots=1":  "f:2:",
		"n[1-131072]\nm":          "f:2: there are more than 131072 hosts",
		"n[1-999999999999] cpu=1": "more than 131072 hosts",
	} {
		_, err := ParseFile("f", text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestHostfileAsEditorsSaveIt(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("a slots=2\r\nb:3\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{"a slots=2\r\nb:3\r\n", "\ufeffa slots=2\nb:3", "a slots=2\rb:3\r", string(wide)} {
		l, err := ReadFile(fixture.File(t, "hosts", text))
		require.NoError(t, err)
		require.Equal(t, "a=2 b=3", summary(l.Hosts))
	}
}

// The expected names are those of scontrol show hostnames.
func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"a[1-2,5],b7,c[01-02]": "a1 a2 a5 b7 c01 c02",
		"n[8-11]":              "n8 n9 n10 n11",
		"n[098-101]":           "n098 n099 n100 n101",
		"n[9-10,09]":           "n9 n10 n09",
		"n[001-3]":             "n001 n002 n003",
		"n[3,1,1]":             "n3 n1 n1",
		"r[1-2]n[1-2]":         "r1n1 r1n2 r2n1 r2n2",
		"n[1-2]-ib":            "n1-ib n2-ib",
	} {
		names, err := Expand(list)
		require.NoError(t, err, list)
		require.Equal(t, want, strings.Join(names, " "))
	}
	for _, bad := range []string{"n[3-1]", "n[a-c]", "n[]", "n[1", "n1]", "n[[1]]", "a,,b", strings.Repeat("n[1]", 200)} {
		_, err := Expand(bad)
		require.Error(t, err, bad)
	}
}

func TestExpandRefusesBeforeItAllocates(t *testing.T) {
	for _, list := range []string{"n[1-999999999999]", "n[0-4611686018427387903]", "a[1-999]b[1-999]", strings.Repeat("[1-65536]", 5)} {
		allocations := testing.AllocsPerRun(1, func() {
			_, err := Expand(list)
			require.ErrorIs(t, err, errTooMany, list)
		})
		require.Less(t, allocations, 100.0, list)
	}
}

func TestAllocation(t *testing.T) {
	const slurm = "SLURM_JOB_ID=7;SLURM_JOB_NODELIST=n[1-4];"
	for _, tc := range []struct{ env, want, wantErr string }{
		{env: "", want: ""},
		{env: "SLURM_JOB_NODELIST=a", want: ""},
		{env: "SLURM_JOB_ID=7", want: ""},
		{env: slurm + "SLURM_TASKS_PER_NODE=2(x3),1;SLURM_JOB_CPUS_PER_NODE=8(x4)", want: "n1=2 n2=2 n3=2 n4=1"},
		{env: slurm + "SLURM_TASKS_PER_NODE=1;SLURM_JOB_CPUS_PER_NODE=6(x3),2;SLURM_CPUS_PER_TASK=2", want: "n1=3 n2=3 n3=3 n4=1"},
		{env: slurm + "SLURM_TASKS_PER_NODE=2(x2)", wantErr: "has 4 nodes, but SLURM_TASKS_PER_NODE describes 2"},
		{env: slurm + "SLURM_TASKS_PER_NODE=2(x999999999999)", wantErr: "SLURM_TASKS_PER_NODE"},
		{env: slurm + "SLURM_TASKS_PER_NODE=2(x4", wantErr: "SLURM_TASKS_PER_NODE"},
		{env: "SLURM_JOB_ID=7;SLURM_JOB_NODELIST=n[3-1]", wantErr: "SLURM_JOB_NODELIST"},
		{env: "PBS_NODEFILE=" + fixture.File(t, "hosts", "b\na\nb\n\nc\nb\n"), want: "b=3 a=1 c=1"},
		{env: "PBS_NODEFILE=" + fixture.File(t, "hosts", ""), wantErr: "names no host"},
		{env: "PBS_NODEFILE=/no/such/file", wantErr: "PBS_NODEFILE"},
		{env: "PE_HOSTFILE=" + fixture.File(t, "hosts", "a 4 all.q@a UNDEFINED\nb 2 all.q@b <NULL>\n"), want: "a=4 b=2"},
		{env: "PE_HOSTFILE=" + fixture.File(t, "hosts", "a 4\nb\n"), wantErr: ":2: the slots of b"},
		{env: "LSB_MCPU_HOSTS=a 4 b 2 ", want: "a=4 b=2"},
		{env: "LSB_MCPU_HOSTS=a 4 b", wantErr: "LSB_MCPU_HOSTS: the slots of b"},
	} {
		l, err := Allocation(proc.Environ(strings.Split(tc.env, ";")).Get, func(string) bool { return true })
		if tc.wantErr != "" {
			require.ErrorContains(t, err, tc.wantErr, tc.env)
			continue
		}
		require.NoError(t, err, tc.env)
		require.Equal(t, tc.want, summary(l.Hosts), tc.env)
	}
}

// requireSound checks what the launcher relies on in any list that was accepted.
func requireSound(t *testing.T, l List) {
	for _, h := range l.Hosts[max(len(l.Hosts)-20, 0):] { // A long range is all alike.
		require.Regexp(t, `^[\w.:+][\w.:%-]*$`, h.Name)
		require.Regexp(t, `^([\w.][\w.-]*)?$`, h.User)
		require.LessOrEqual(t, h.Slots.On(1), MaxSlots)
		require.GreaterOrEqual(t, h.Slots.On(1), 0)
	}
	require.False(t, slices.ContainsFunc(l.Order, func(i int) bool { return i >= len(l.Hosts) }))
}

func FuzzHostfile(f *testing.F) {
	f.Add("a slots=2 max_slots=4 # note\njoe@b:3 port=22\nn[1-3]\n[::1]:2\na\n")
	f.Fuzz(func(t *testing.T, text string) {
		l, err := ParseFile("f", text)
		if err != nil {
			require.Regexp(t, `^f(:\d+:| names)`, err.Error())
			return
		}
		requireSound(t, l)
	})
}

func FuzzNodeList(f *testing.F) {
	f.Add("a[1-2,5],b7,r[1-2]n[01-02]-ib", "2(x3),1(x5)")
	f.Add("joe@a:2,b:*", "1")
	f.Fuzz(func(t *testing.T, list, counts string) {
		env := map[string]string{"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": list, "SLURM_TASKS_PER_NODE": counts}
		if l, err := Allocation(func(name string) string { return env[name] }, func(string) bool { return true }); err == nil {
			requireSound(t, l)
		}
		if l := new(List); l.Add(list) == nil {
			requireSound(t, *l)
		}
	})
}
