package cpu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuotas(t *testing.T) {
	root := filepath.Join(t.TempDir(), "c groups")
	for name, text := range map[string]string{
		"v2/pod/cpu.max": "150000 100000", "v2/pod/box/cpu.max": "max 100000", "v2/pod/box/step/cpu.max": "200000 50000",
		"v1/cpu.cfs_quota_us": "50000", "v1/cpu.cfs_period_us": "100000",
		"v1/step/cpu.cfs_quota_us": "-1", "v1/step/cpu.cfs_period_us": "100000",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text+"\n"), 0o600))
	}
	mounts := strings.ReplaceAll(`1 0 8:1 / / rw - ext4 /dev/sda rw
2 1 0:2 /docker/x ROOT/other rw - cgroup cgroup rw,cpuset
3 1 0:3 /docker/x ROOT/v1 ro shared:9 - cgroup cgroup rw,cpu,cpuacct
4 1 0:4 / ROOT/v2 rw - cgroup2 cgroup2 rw
5 1 0:4 /pod/box ROOT/v2/pod/box rw - cgroup2 cgroup2 rw
`, "ROOT", strings.ReplaceAll(root, " ", `\040`))
	for membership, want := range map[string][]int{
		"0::/pod/box/step\n": {4000, 1500},
		"0::/pod/box\n":      {1500},
		"0::/\n":             nil,
		"":                   nil,
		"0::/pod\n3:cpuset:/\n2:cpu,cpuacct:/docker/x/step\n": {500},
		"2:cpu,cpuacct:/docker/x\n":                           {500},
		"2:cpu,cpuacct:/docker/xy\n":                          nil,
	} {
		var got []int
		for _, q := range quotas(membership, mounts) {
			got = append(got, q.MilliCPUs)
		}
		require.Equal(t, want, got, membership)
	}
	step, box := quotas("0::/pod/box/step", mounts), quotas("0::/pod/box", mounts)
	require.Equal(t, box[0], step[1])
	require.NotEqual(t, step[0].Cgroup, step[1].Cgroup)
}

func BenchmarkQuotas(b *testing.B) {
	for b.Loop() {
		Quotas()
	}
}
