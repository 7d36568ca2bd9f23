package jobenv

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// records returns one of each kind that is filled in, and a blank one of the same kind.
func records() [][2]record {
	return [][2]record{
		{&procInfo{"1.2", "host", "net", "node", "kernel", []int{0, 8191}, []cpu.Quota{{Cgroup: 9, MilliCPUs: 1500}}}, new(procInfo)},
		{&jobMap{[32]byte{31: 7}, []int{1, 0, 1}, []node{{"a", 0, 1, 2}, {"b", 300, 1, 0}}}, new(jobMap)},
		{&choices{[32]byte{1}, table{"btl": "self,tcp", "": "\x00\xff"}}, new(choices)},
		{&modexReply{"yes", "no"}, new(modexReply)},
	}
}

func TestRecordsArriveWholeOrNotAtAll(t *testing.T) {
	for _, pair := range records() {
		data := encode(pair[0])
		for size := range data {
			require.Error(t, decode(data[:size], pair[1]))
		}
		require.Error(t, decode(append(data, 0), pair[1]))
		require.NoError(t, decode(data, pair[1]))
		require.Equal(t, pair[0], pair[1])
	}
	require.Error(t, decode(encode(&jobMap{NodeOf: []int{1}, Nodes: make([]node, 1)}), new(jobMap)))
}

func FuzzRecords(f *testing.F) {
	for _, pair := range records() {
		f.Add(encode(pair[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		again := records()
		for i, pair := range records() {
			if decode(data, pair[1]) == nil {
				require.NoError(t, decode(encode(pair[1]), again[i][1]))
				require.Equal(t, pair[1], again[i][1])
			}
		}
	})
}
