package datatype_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/typemap"
)

// A peerCase is a datatype on which Open MPI and MPICH agree.
type peerCase struct {
	Type             typemap.Spec
	Size, LB, Extent int
	TrueLB           int `json:"true_lb"`
	TrueExtent       int `json:"true_extent"`
	Count            int
	Runs             [][2]int // Count elements pack these runs, each an offset from the origin and a length.
}

func peerCases(t testing.TB) (cases []peerCase) {
	data, err := os.ReadFile("testdata/datatypes.jsonl")
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		var c peerCase
		require.NoError(t, json.Unmarshal([]byte(line), &c))
		cases = append(cases, c)
	}
	return cases
}

// measured is what a Type and its model have in common.
type measured interface {
	Size() int
	Extent() (lb, extent int)
	TrueExtent() (lb, extent int)
}

type measures struct{ size, lb, extent, trueLB, trueExtent int }

func measure(t measured) measures {
	m := measures{size: t.Size()}
	m.lb, m.extent = t.Extent()
	m.trueLB, m.trueExtent = t.TrueExtent()
	return m
}

func TestTypesAndModelAgreeWithOpenMPIAndMPICH(t *testing.T) {
	cases := peerCases(t)
	require.Len(t, cases, 579)
	for _, c := range cases {
		typ, model := c.Type.Type(), c.Type.Map()
		want := measures{c.Size, c.LB, c.Extent, c.TrueLB, c.TrueExtent}
		require.Equal(t, want, measure(typ), "%v", typ)
		require.Equal(t, want, measure(model), "the model of %v", typ)

		size, origin := model.Room(c.Count)
		memory, stream := noise(size, 1), []byte{}
		filled := make([]byte, size)
		for _, run := range c.Runs {
			data := memory[origin+run[0]:][:run[1]]
			stream = append(stream, data...)
			copy(filled[origin+run[0]:], data)
		}
		require.Equal(t, stream, model.Pack(memory, origin, c.Count), "the model of %v", typ)
		require.Equal(t, stream, pack(t, datatype.View(memory, origin, c.Count, typ)), "%v", typ)

		clear(memory)
		n, err := datatype.Unpack(datatype.View(memory, origin, c.Count, typ), stream)
		require.NoError(t, err)
		require.Equal(t, len(stream), n)
		require.Equal(t, filled, memory, "%v", typ)
	}
}
