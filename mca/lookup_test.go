package mca

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLookup(t *testing.T) {
	c, ok := pml.Lookup("ob1")
	require.True(t, ok)
	require.Equal(t, "ob1's factory", c.Open)
	c, _ = btl.Lookup("sm")
	require.Equal(t, "vader", c.Name)
	_, ok = btl.Lookup("ob1")
	require.False(t, ok)
}

func TestRequested(t *testing.T) {
	require.Equal(t, []string{"vader", "openib", "tcp"}, btl.Requested(load(t, "btl", "sm,openib,tcp,vader")))
	require.Equal(t, []string{"tuned"}, coll.Requested(load(t, "coll", "basic,libnbc")))
	require.Equal(t, []string{"psm2", "ofi"}, mtl.Requested(load(t, "mtl", "psm2,ofi")))
	require.Empty(t, mtl.Requested(load(t, "mtl", "^psm2")))
	require.Empty(t, mtl.Requested(load(t)))
}

func TestRequestsOtherThan(t *testing.T) {
	for list, want := range map[string]bool{"": false, "^tcp": false, "self": false, "self,openib": false, "self,sm": true, "tcp": true} {
		require.Equal(t, want, btl.RequestsOtherThan(load(t, "btl", list), "self"), list)
	}
}
