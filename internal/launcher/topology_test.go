package launcher_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/topology"
)

// twoPackages is /sys for 2 packages of 2 cores of 2 threads, numbered as many servers do: even
// CPUs in the first package and odd ones in the second.
func twoPackages() fstest.MapFS {
	system := fstest.MapFS{
		"node/node0/cpulist": {Data: []byte("0,2,4,6\n")},
		"node/node1/cpulist": {Data: []byte("1,3,5,7\n")},
		"node/node2/cpulist": {Data: []byte("\n")},
	}
	for id := range 8 {
		core, pkg := fmt.Sprintf("%d,%d", id%4, id%4+4), []string{"0,2,4,6", "1,3,5,7"}[id%2]
		for file, text := range map[string]string{
			"topology/thread_siblings_list": core, "topology/core_siblings_list": pkg,
			"cache/index0/level": "1", "cache/index0/shared_cpu_list": core,
			"cache/index1/level": "2", "cache/index1/shared_cpu_list": pkg,
			"cache/index2/level": "3", "cache/index2/shared_cpu_list": pkg,
		} {
			system[fmt.Sprintf("cpu/cpu%d/%s", id, file)] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	return system
}

func objects(t topology.Topology, level topology.Level) (lists []string) {
	for _, object := range t.Split(level) {
		lists = append(lists, topology.FormatList(object.IDs()))
	}
	return lists
}

func TestReadGroupsNeighbours(t *testing.T) {
	whole := topology.Read(twoPackages(), []int{0, 1, 2, 3, 4, 5, 6, 7})
	cores, packages := []string{"0,4", "2,6", "1,5", "3,7"}, []string{"0,2,4,6", "1,3,5,7"}
	for level, want := range map[topology.Level][]string{
		topology.Thread: {"0", "4", "2", "6", "1", "5", "3", "7"},
		topology.Core:   cores, topology.L1Cache: cores,
		topology.L2Cache: packages, topology.L3Cache: packages, topology.NUMA: packages, topology.Package: packages,
		topology.Host: {"0-7"},
	} {
		require.Equal(t, want, objects(whole, level), level)
	}
}

func TestReadStaysInsideTheMask(t *testing.T) {
	part := topology.Read(twoPackages(), []int{3, 4, 7})
	require.Equal(t, []string{"4", "3,7"}, objects(part, topology.Core))
	require.Equal(t, []string{"4", "3,7"}, objects(part, topology.Package))
}

func TestReadWithoutSys(t *testing.T) {
	bare := topology.Read(fstest.MapFS{}, []int{2, 5})
	require.Equal(t, []string{"2", "5"}, objects(bare, topology.Core))
	require.Equal(t, []string{"2,5"}, objects(bare, topology.Package))
}

func TestDiscoverAgreesWithTheRuntime(t *testing.T) {
	require.Len(t, topology.Discover().CPUs, runtime.NumCPU())
}

func TestParseList(t *testing.T) {
	ids, err := topology.ParseList("8, 0-3,2-4,8")
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 2, 3, 4, 8}, ids)
	require.Equal(t, "0-4,8", topology.FormatList(ids))
	for _, bad := range []string{"", "1,", "3-1", "-1", "a", "1-2-3", "0-999999999999"} {
		_, err := topology.ParseList(bad)
		require.ErrorContains(t, err, "a list looks like", bad)
	}
}

func FuzzParseList(f *testing.F) {
	f.Add("0-3,8")
	f.Add("5,5,1-7")
	f.Fuzz(func(t *testing.T, text string) {
		ids, err := topology.ParseList(text)
		if err != nil {
			return
		}
		require.True(t, slices.IsSorted(ids))
		again, err := topology.ParseList(topology.FormatList(ids))
		require.NoError(t, err)
		require.Equal(t, ids, again)
	})
}
