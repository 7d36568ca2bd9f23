package datatype_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/typemap"
)

// The tests of package datatype hold the model to the answers of Open MPI and MPICH.

func TestDisjoint(t *testing.T) {
	m := typemap.Spec{Kind: "resized", Extent: 2, Elem: &typemap.Spec{Kind: "int32"}}.Map()
	require.True(t, m.Disjoint(1))
	require.False(t, m.Disjoint(2))
}

func TestRandomTypesAreValidSmallAndVaried(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	seen := map[string]bool{}
	for range 1000 {
		s := typemap.Random(source)
		require.NoError(t, s.Type().Err())
		m := s.Map()
		require.LessOrEqual(t, len(m.Entries), 300)
		_, extent := m.Extent()
		for trait, has := range map[string]bool{
			s.Kind: true, "empty": m.Size() == 0, "large": m.Size() > 1000, "negative": extent < 0, "overlapping": !m.Disjoint(1),
		} {
			if has {
				seen[trait] = true
			}
		}
	}
	require.Len(t, seen, 8+4, "%v", seen)
}

func TestRandomDisjointKeepsToItsKinds(t *testing.T) {
	source := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		s := typemap.RandomDisjoint(source, 3, "int64")
		require.Equal(t, "int64", s.Type().Kind().String())
		require.True(t, s.Map().Disjoint(3))
	}
}
