package mca

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// failing returns an open function under which the given components fail.
func failing(errs map[string]error) func(Component[string]) (string, error) {
	return func(c Component[string]) (string, error) { return c.Open, errs[c.Name] }
}

func openedNames(opened []Opened[string]) string {
	var names []string
	for _, o := range opened {
		names = append(names, o.Name)
	}
	return strings.Join(names, " ")
}

func TestLists(t *testing.T) {
	for _, tc := range []struct {
		framework           *Framework[string]
		param, list         string
		want, wantedWarning string
	}{
		{btl, "btl", "", "self vader tcp", ""},
		{btl, "btl", "tcp,vader,self", "self vader tcp", ""},
		{btl, "btl", "self, SM", "self vader", ""},
		{btl, "btl", "sm,vader,sm", "self vader", ""},
		{btl, "btl", "tcp", "self tcp", ""},
		{btl, "btl", "^tcp,openib", "self vader", ""},
		{btl, "btl", "^tcp, ^sm", "self", ""},
		{btl, "btl", "'^ self'", "self vader tcp", ""},
		{btl, "btl", "^anything", "self vader tcp", ""},
		{btl, "btl", "^tpc", "self vader tcp", "btl = ^tpc (command line): there is no tpc to leave out; did you mean tcp?"},
		{btl, "btl", "self,vader,openib,uct", "self vader", "btl = self,vader,openib,uct (command line): skipping openib, uct; this program has self, tcp, vader"},
		{btl, "btl_tcp_priority", "75", "self tcp vader", ""},
		{btl, "btl_sm_priority", "0", "self tcp vader", ""},
		{pml, "pml", "", "ucx ob1", ""},
		{pml, "pml", "^ucx", "ob1", ""},
		{pml, "pml", "ob1,cm", "cm ob1", ""},
		{coll, "coll", "^hcoll", "sm tuned", ""},
		{coll, "coll", "basic,libnbc,self", "tuned", ""},
		{coll, "coll", "^basic,libnbc", "sm tuned", ""},
		{osc, "osc", "sm", "pt2pt", ""},
		{osc, "osc", "rdma", "pt2pt", ""},
		{osc, "osc", "^rdma,sm", "pt2pt ucx", ""},
		{osc, "osc_rdma_priority", "0", "pt2pt ucx", ""},
		{osc, "spml", "yoda", "pt2pt", ""},
		{osc, "spml", "ucx", "ucx", ""},
		{osc, "spml", "^yoda", "ucx", ""},
	} {
		p := load(t, tc.param, tc.list)
		opened, err := OpenAll(tc.framework, p, failing(nil))
		require.NoError(t, err)
		require.Equal(t, tc.want, openedNames(opened), "%s %s", tc.param, tc.list)
		require.Equal(t, tc.wantedWarning, strings.Join(p.Warnings(), "\n"), "%s %s", tc.param, tc.list)
	}
}

func TestListWithNothingUsableFailsOnlyWhenOpened(t *testing.T) {
	p := load(t, "btl", "openib", "mtl", "someone_elses")
	require.Empty(t, p.Warnings())
	_, err := OpenAll(btl, p, failing(nil))
	require.EqualError(t, err, "no btl component can be used: btl = openib (command line) names no component that is here; this program has self, tcp, vader")
	_, err = OpenBest(mtl, load(t), failing(nil))
	require.EqualError(t, err, "no mtl component can be used: this program links none")
}

var errNoLibrary = fmt.Errorf("%w: no libucp", ErrUnavailable)

func TestOpenBestOpensNoMoreThanItMust(t *testing.T) {
	best, err := OpenBest(pml, load(t), failing(map[string]error{"ob1": errors.New("opened in vain")}))
	require.NoError(t, err)
	require.Equal(t, "ucx", best.Name)

	best, err = OpenBest(pml, load(t), failing(map[string]error{"ucx": errNoLibrary}))
	require.NoError(t, err)
	require.Equal(t, Opened[string]{"ob1", "ob1's factory"}, best)
}

func TestForcedComponentNeverFallsBack(t *testing.T) {
	_, err := OpenBest(pml, load(t, "pml", "ucx"), failing(map[string]error{"ucx": errNoLibrary}))
	require.EqualError(t, err, "no pml component can be used: ucx: unavailable: no libucp; cm, ob1: left out by pml = ucx (command line)")
	require.ErrorIs(t, err, errNoLibrary)
}

func TestOtherErrorStopsAndReturnsWhatOpened(t *testing.T) {
	errBroken := errors.New("broken")
	opened, err := OpenAll(btl, load(t), failing(map[string]error{"vader": errBroken}))
	require.EqualError(t, err, "btl/vader: broken")
	require.ErrorIs(t, err, errBroken)
	require.Equal(t, "self", openedNames(opened))
}

func loadWithLog(t *testing.T, pairs ...string) (*Params, *strings.Builder) {
	src, log := withOptions(pairs...), new(strings.Builder)
	src.Log = log
	p, err := Load(src)
	require.NoError(t, err)
	return p, log
}

func TestVerboseSaysWhatWasChosenAndWhy(t *testing.T) {
	const chosen = "pml: using ob1 (priority 20)\n"
	for level, want := range map[string]string{
		"0": "", "none": "", "1": chosen,
		"component": "pml: cm: used only on request (--mca pml cm)\npml: ucx: unavailable: no libucp\n" + chosen,
	} {
		p, log := loadWithLog(t, "pml_base_verbose", level)
		_, err := OpenBest(pml, p, failing(map[string]error{"ucx": errNoLibrary}))
		require.NoError(t, err)
		require.Equal(t, want, log.String(), level)
	}
}

func TestRanksCanShareALog(t *testing.T) {
	p, log := loadWithLog(t, "spml_base_verbose", "5")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { osc.Logf(p, 5, "%d%%\n", 1) })
	}
	wg.Wait()
	require.Equal(t, strings.Repeat("osc: 1%\n", 8), log.String())
}
